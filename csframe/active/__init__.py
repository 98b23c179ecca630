"""Cost-sensitive active learning (ACTIVE-CSL): choose labels to buy, and combine the answers."""
