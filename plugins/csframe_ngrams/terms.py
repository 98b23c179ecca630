"""Tokenise texts into terms: word 1- and 2-grams, and character 2- to 5-grams ("pieces").

scikit-learn's vectorisers work on one text at a time, and split a word again wherever it occurs.
Here polars handles all texts at once, and each distinct word is split once.
"""

import polars as pl

# Punctuation counts as a word, and so does each character of Chinese or Japanese.
_UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}"
_WORD = rf"[\w--[{_UNSPACED_SCRIPTS}]]{{1,40}}|\S"
_PIECE_LENGTHS = (2, 3, 4, 5)


def words(texts: list[str]) -> pl.DataFrame:
    """A frame with a line for each word: the word as `term`, and its text's position as `row`."""
    text = pl.Series("term", texts, pl.String).str.normalize("NFKC").str.to_lowercase()
    return text.str.extract_all(_WORD).to_frame().with_row_index("row").explode("term").drop_nulls()


def with_pairs(words: pl.DataFrame) -> pl.DataFrame:
    """The words and their 2-grams. A text's first word is paired with the empty string."""
    row, term = pl.col("row"), pl.col("term")
    before = pl.when(row == row.shift()).then(term.shift()).otherwise(pl.lit(""))
    return pl.concat([words, words.select(row, term=before + " " + term)])


def pieces(words: pl.Series) -> pl.DataFrame:
    """The character n-grams of each word, padded with spaces. `row` is the word's position."""
    word, start = pl.col("word"), pl.col("start")
    starts = (
        pl.DataFrame({"word": " " + words + " "})
        .with_row_index("row")
        .with_columns(start=pl.int_ranges(word.str.len_chars() - 1))
        .explode("start")
    )
    return pl.concat(
        starts.filter(start + length <= word.str.len_chars()).select(
            "row", term=word.str.slice(start, length)
        )
        for length in _PIECE_LENGTHS
    )
