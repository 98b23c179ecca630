"""Generated tables with columns of every kind."""

import numpy as np
import pandas as pd

TOPICS = {
    "billing": ["refund", "invoice", "charge", "payment", "card"],
    "shipping": ["parcel", "courier", "delivery", "package", "tracking"],
    "account": ["password", "login", "profile", "email", "username"],
}
FILLER = [
    "please",
    "help",
    "me",
    "with",
    "my",
    "the",
    "a",
    "today",
    "again",
    "urgently",
    "thanks",
    "hello",
    "about",
    "problem",
    "why",
]


def tickets(n_rows=150, seed=0):
    """Texts in which two words of eight give the topic away, and the topics."""
    rng = np.random.default_rng(seed)
    y = np.array(list(TOPICS))[np.arange(n_rows) % len(TOPICS)]
    words = ([*rng.choice(TOPICS[topic], 2), *rng.choice(FILLER, 6)] for topic in y)
    return [" ".join(rng.permutation(own)) for own in words], y


def postcodes(n_rows, n_classes=2, seed=0):
    """One of 500 codes in each row, and the class that the code decides."""
    codes = np.random.default_rng(seed).integers(500, size=n_rows)
    classes = np.random.default_rng(99).integers(n_classes, size=500)
    return pd.DataFrame({"zip": [f"Z{code:03}" for code in codes]}), classes[codes]


def everything(n_rows=90):
    """Made by arithmetic alone, since saved models are held to these very rows."""
    n = np.arange(n_rows)
    day = pd.Timestamp("2024-01-13") + pd.to_timedelta(n * 37 % 101 * 7, "h")
    y = np.array(list(TOPICS))[n % 3]
    frame = pd.DataFrame(
        {
            "amount": n * 17 % 23 + 0.5 * (n % 3),
            "written": [f"{k % 13}.5" if k % 11 else "?" for k in n],
            "plan": np.array([" Private", "Public", "NA", "private"])[n * 7 % 11 % 4],
            "size": pd.Categorical.from_codes(n % 7 % 3, ["S", "M", "L"], ordered=True),
            "member": n % 5 < 2,
            "opened": day,
            "due": day.strftime("%Y-%m-%d"),
            "waited": pd.to_timedelta(n * 13 % 17, "h"),
            "body": [f"a note about my {TOPICS[topic][k % 5]}" for k, topic in enumerate(y)],
            "place": [[k % 4 / 4, k % 3 / 2] for k in n.tolist()],
        }
    )
    return frame, y
