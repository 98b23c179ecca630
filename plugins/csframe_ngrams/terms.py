"""Cut texts into terms: words and pairs of words, and pieces of 2 to 5 characters.

scikit-learn's vectorisers do the same a text at a time, and cut a word anew wherever it occurs.
"""

import polars as pl

# Punctuation counts as a word, and so does each character of Chinese or Japanese.
_ALONE = r"\p{Han}\p{Hiragana}\p{Katakana}"
_WORD = rf"[\w--[{_ALONE}]]{{1,40}}|\S"
_PIECE_LENGTHS = (2, 3, 4, 5)


def words(texts: list[str]) -> pl.DataFrame:
    """Each word as a `term`, with its text's position as its `row`."""
    text = pl.Series("term", texts, pl.String).str.normalize("NFKC").str.to_lowercase()
    return text.str.extract_all(_WORD).to_frame().with_row_index("row").explode("term").drop_nulls()


def with_pairs(words: pl.DataFrame) -> pl.DataFrame:
    """The words, then each with the one before it. The first of a text follows a space alone."""
    row, term = pl.col("row"), pl.col("term")
    before = pl.when(row == row.shift()).then(term.shift()).otherwise(pl.lit(""))
    return pl.concat([words, words.select(row, term=before + " " + term)])


def pieces(words: pl.Series) -> pl.DataFrame:
    """Each piece of a word between spaces as a `term`, with the word's position as its `row`."""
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
