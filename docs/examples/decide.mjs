import { InferenceSession, Tensor } from "onnxruntime-node";

const session = await InferenceSession.create("loans.onnx");
const { prediction, expected_cost } = await session.run({
  income: new Tensor("float64", [22900, 91000]),
  amount: new Tensor("float64", [9500, 1200]),
  purpose: new Tensor("string", ["business", "car"]),
  years_employed: new Tensor("float64", [NaN, 12]),
});
console.log(prediction.data, expected_cost.data);
