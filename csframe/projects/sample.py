"""A small project of support tickets, whose texts are generated here, for trying the pages."""

import random
from pathlib import Path

from csframe.costs.matrix import CostMatrix
from csframe.io.files.output import write_rows
from csframe.io.files.reader import DataFile
from csframe.io.files.training import TrainingFile
from csframe.projects import intake

_COMPLAINTS = {
    "billing": [
        "I was charged twice for the {thing}, and both payments have left my account.",
        "The invoice for the {thing} shows the wrong tax number. Could you send a new one?",
        "My discount code was accepted, but I still paid the full price for the {thing}.",
        "Why did my card get declined when I tried to pay for the {thing}?",
    ],
    "delivery": [
        "The {thing} was due {day}, and the tracking page has not moved since.",
        "The courier says that the {thing} was delivered {day}, but nothing is at my door.",
        "I have moved house. Can the {thing} still be sent to my new address?",
        "Only one of the two parcels for the {thing} has arrived.",
    ],
    "returns": [
        "The {thing} is smaller than it looked, so I would like to send it back.",
        "I returned the {thing} {day}. When will I see the refund?",
        "Could I swap the {thing} for another colour? It is still in its box.",
        "The return label for the {thing} will not print.",
    ],
    "product help": [
        "The {thing} came without a manual. How do I set it up?",
        "How should I clean the {thing} without spoiling the finish?",
        "The light on the {thing} blinks three times, and then nothing happens.",
        "Do you sell spare parts for the {thing}? I have lost a small screw.",
    ],
    "safety": [
        "The {thing} got very hot {day} and smelt of burning, so I pulled the plug.",
        "I got a small electric shock from the {thing} when I switched it on.",
        "A sharp piece broke off the {thing} and cut my hand.",
    ],
}
_TEAM_PERCENTAGES = (30, 28, 20, 17, 5)
_THINGS = ("kettle", "desk lamp", "toaster", "blender", "heater", "coffee grinder", "fan", "radio")
_DAYS = ("on Monday", "yesterday", "last week", "two days ago", "on Friday")
_OPENINGS = ("Hello,\n\n", "Hi there. ", "Good morning,\n\n", "", "I hope you can help. ")
_ASIDES = (
    *("", " It was meant to be a birthday present.", " I have been a customer for years."),
    *(" I tried the phone line, but gave up after twenty minutes.", " This is my second message."),
)
_CLOSINGS = ("\n\nThank you.", "\n\nPlease reply soon.", "", " Thanks in advance!")

_GUIDE = """# Routing tickets

Choose the team that should answer. If anyone was or could be hurt, choose **safety**, whatever else
the ticket asks for."""
_DESCRIPTIONS = {
    "billing": "Charges, invoices, discounts and declined cards.",
    "delivery": "Late, lost or misaddressed parcels.",
    "returns": "Refunds and exchanges.",
    "product help": "Setting up, cleaning, faults and spare parts.",
    "safety": "Heat, smoke, electric shocks and injuries.",
}

COSTS = {
    team: {other: 0 if other == team else 100 if team == "safety" else 5 for other in _COMPLAINTS}
    for team in _COMPLAINTS
}
"""A misrouted ticket costs 5, or 100 if it is about safety."""


def tickets(count: int, seed: int = 0) -> list[tuple[str, str, str, str]]:
    """Generate tickets, each as its id, its text, its channel and the team that it is for."""
    rng, rows = random.Random(seed), []
    for number in range(count):
        [team] = rng.choices(list(_COMPLAINTS), _TEAM_PERCENTAGES)
        complaint = rng.choice(_COMPLAINTS[team]).format(
            thing=rng.choice(_THINGS), day=rng.choice(_DAYS)
        )
        text = rng.choice(_OPENINGS) + complaint + rng.choice(_ASIDES) + rng.choice(_CLOSINGS)
        rows.append((f"T-{1001 + number}", text, rng.choice(("email", "chat", "web form")), team))
    return rows


def create(folder: Path) -> Path:
    """Create the demo project in `folder`, and return its path."""
    data, project = folder / "tickets.csv", folder / "tickets.db"
    write_rows(data, ("id", "message", "channel", "team"), [(*row[:3], "") for row in tickets(400)])
    roles = {"drop": ["id", "channel"], "text": ["message"]}
    training = TrainingFile.read(DataFile(data), "team", CostMatrix(COSTS), **roles, partial=True)
    intake.create(
        project,
        training,
        id_column="id",
        show=["channel"],
        budget=200,
        horizon=2000,
        guide=_GUIDE,
        descriptions=_DESCRIPTIONS,
    )
    return project
