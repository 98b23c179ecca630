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
tickets[:400].select("id", "team").write_csv(here / "ticket-teams.csv")
tickets[400:].write_csv(here / "new-tickets.csv")
costs = [{"actual": team} | own for team, own in sample.COSTS.items()]
pl.DataFrame(costs).write_csv(here / "ticket-costs.csv")

# A third of these tickets raise a second matter, which misleads a model of their words. The made-up
# LLM is right as often as its confidence says.
count, teams = 700, list(sample.COSTS)
routed = []
for ticket, other in zip(sample.tickets(count, 1), sample.tickets(count, 2), strict=True):
    message = f"{ticket[1]} {other[1]}" if rng.random() < 1 / 3 else ticket[1]
    confidence = rng.choice([0.6, 0.9, 0.99], p=[0.15, 0.25, 0.6])
    answer = ticket[3] if rng.random() < confidence else rng.choice(teams)
    routed.append((message, str(answer), confidence, ticket[3]))
header = ["message", "llm", "llm_confidence", "team"]
pl.DataFrame(routed, header, orient="row").write_csv(here / "routed-tickets.csv")

count = 3000
income = rng.lognormal(10.5, 0.4, count).round(-2)
amount = rng.lognormal(8, 0.7, count).round(-1)
years, score = rng.poisson(4, count), rng.normal(660, 60, count).round()
risk = 1.5 * np.log(12 * amount / income) - 0.4 * years + (660 - score) / 40
applications = {"income": income, "amount": amount, "years_employed": years, "credit_score": score}
outcome = np.where(risk + 0.6 * rng.logistic(size=count) > 0, "default", "repaid")
pl.DataFrame(applications).cast(pl.Int64).with_columns(outcome=outcome).write_csv(
    here / "scored-loans.csv"
)
