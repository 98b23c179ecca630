"""The records of a schema, its columns, and the target encoding of features."""

RECORDS = {
    "schema": "csframe.data.columns.schema:Schema",
    "category-column": "csframe.data.columns.category:Category",
    "date-column": "csframe.data.columns.date:Date",
    "duration-column": "csframe.data.columns.duration:Duration",
    "exact-category-column": "csframe.data.columns.released:ExactCategory",
    "number-column": "csframe.data.columns.number:Number",
    "ordered-column": "csframe.data.columns.ordered:Ordered",
    "quantity-column": "csframe.data.columns.released:Quantity",
    "seconds-column": "csframe.data.columns.released:Seconds",
    "text-column": "csframe.data.columns.text:Text",
    "text-encoding": "csframe.data.columns.text:Encoding",
    "vector-column": "csframe.data.columns.vector:Vector",
    "target-encoding": "csframe.methods.backends.views:TargetEncoding",
    "viewed": "csframe.methods.backends.views:EncodedModel",
}

RETIRED = {"encoder": "csframe.data.columns.released:schema"}
