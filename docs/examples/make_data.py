"""Write the made-up loans and tickets that the manual's examples read."""

from pathlib import Path

import numpy as np
import polars as pl

from csframe.projects import sample

rng, count = np.random.default_rng(0), 800
income = rng.lognormal(10.5, 0.4, count).round(-2)
amount = rng.lognormal(8, 0.7, count).round(-1)
purpose = rng.choice(["car", "home", "study", "business"], count)
years = rng.poisson(4, count)
risk = 1.5 * np.log(12 * amount / income) + 1.5 * (purpose == "business") - 0.5 * years
loans = pl.DataFrame(
    {
        "id": [f"L{number:03}" for number in range(count)],
        "income": pl.Series(np.where(rng.random(count) < 0.05, np.nan, income), nan_to_null=True),
        "amount": amount,
        "purpose": purpose,
        "years_employed": years,
        "outcome": np.where(risk + 0.7 * rng.logistic(size=count) > -0.8, "default", "repaid"),
    }
).cast({pl.Float64: pl.Int64})

here = Path(__file__).parent
loans[:600].write_csv(here / "loans.csv")
loans[600:].write_csv(here / "new-loans.csv")
loans[:600].drop("outcome").write_csv(here / "unlabeled-loans.csv")

tickets = pl.DataFrame(sample.tickets(500), ["id", "message", "channel", "team"], orient="row")
tickets[:400].drop("team").write_csv(here / "tickets.csv")
tickets[400:].write_csv(here / "new-tickets.csv")
costs = [{"actual": team} | own for team, own in sample.COSTS.items()]
pl.DataFrame(costs).write_csv(here / "ticket-costs.csv")
