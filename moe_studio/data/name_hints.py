"""Infer hints about the role of a column from its name."""

import re
from enum import Flag, auto
from functools import reduce
from operator import or_

#: Names that identify the target. `_CLASS_WORDS` also imply classification.
_TARGET_WORDS = {"target", "outcome", "survived", "churn", "response"}
_CLASS_WORDS = {
    "class",
    "classes",
    "label",
    "labels",
    "species",
    "diagnosis",
    "klasse",
    "classe",
    "clase",
}
_LIKELY_CLASS_WORDS = {"kind", "variety", "cultivar", "digit", "letter"}
_ORDINAL_WORDS = {
    "mark",
    "marks",
    "grade",
    "score",
    "rating",
    "quality",
    "points",
    "count",
    "age",
    "rings",
}
_LIKELY_TARGET_WORDS = (
    _TARGET_WORDS
    | _CLASS_WORDS
    | _LIKELY_CLASS_WORDS
    | {
        *("y", "result", "quality", "price", "mpg", "score", "grade", "rings", "salary", "charges"),
        *("attrition", "default", "sales", "tip", "fraud", "approved", "passed", "medv"),
    }
)
_COMMON_INPUT_WORDS = {"sex", "gender", "region", "country", "year", "month", "day", "season"}
_CODE_WORDS = {"zip", "zipcode", "postcode", "postal", "phone", "telephone"}
_COMMENT_WORDS = {"comment", "comments", "remark", "remarks", "note", "notes", "feedback"}
_COUNTER_WORDS = {
    "id",
    "no",
    "nr",
    "num",
    "number",
    "index",
    "idx",
    "row",
    "case",
    "key",
    "unnamed",
    "#",
}
#: Entities that are often measured repeatedly.
_SUBJECT_WORDS = {
    *("patient", "subject", "subj", "speaker", "participant", "person", "individual", "volunteer"),
    *("respondent", "proband", "user", "customer", "client", "student", "writer", "pid", "sid"),
}
#: Names of a position in time, and the words that may accompany them, as in "Time (s)".
_TIME_WORDS = {
    *("t", "time", "times", "timestep", "datetime", "epoch", "period", "ts", "year", "yr"),
    *("quarter", "month", "yearmonth", "week", "day", "hour", "minute", "zeit", "jahr", "año"),
    *("année", "tiempo", "temps"),
}
_TIME_QUALIFIERS = {
    *("s", "ms", "sec", "seconds", "min", "minutes", "h", "hours", "days", "in", "index", "step"),
    *("stamp", "unix", "utc", "elapsed", "fiscal", "calendar", "no", "number"),
}
#: A boolean column with one of these names marks the training rows, or the holdout rows.
_TRAIN_FLAG_PATTERN = re.compile(r"train|(is|in|for)train(ing)?(set)?|train(ing)?(set|flag)")
_HOLDOUT_FLAG_PATTERN = re.compile(r"holdout|(is|in|for)(test|holdout)(set)?|(test|holdout)set")


class NameHint(Flag):
    """The properties that a column name suggests. A name can have several."""

    NONE = 0
    DEFINITE_TARGET = auto()
    LIKELY_TARGET = auto()
    CLASSES = auto()
    ORDINAL = auto()
    COMMON_INPUT = auto()
    IDENTIFIER = auto()
    #: The column numbers rows or entities, as "no" and "index" suggest.
    COUNTER = auto()
    SUBJECT = auto()
    CODE = auto()
    COMMENT = auto()
    DATE = auto()
    TIME = auto()
    BIRTH = auto()
    TRAIN_FLAG = auto()
    HOLDOUT_FLAG = auto()
    #: The name belongs to a numbered series, such as V12 or 450, or is a generated one.
    NUMBERED = auto()


def tokenize_name(name: str) -> list[str]:
    """Return the lower-case alphabetic tokens of `name`, also splitting camelCase."""
    return re.findall(r"[^\W\d_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def infer_name_hints(column_name: str) -> NameHint:
    tokens = tokenize_name(column_name)
    token_set = set(tokens)
    last_token = set(tokens[-1:])
    end_tokens = {*tokens[:1], *tokens[-1:]}
    only_token = token_set if len(tokens) == 1 else set()
    id_stems = {token.removesuffix("id") for token in only_token}  # As in patientid.
    matches_by_hint = {
        NameHint.DEFINITE_TARGET: only_token & (_TARGET_WORDS | _CLASS_WORDS)
        or end_tokens & {"target", "label"},
        NameHint.LIKELY_TARGET: len(tokens) <= 2
        and (last_token & _LIKELY_TARGET_WORDS or end_tokens & _CLASS_WORDS),
        NameHint.CLASSES: token_set & _CLASS_WORDS or only_token & _LIKELY_CLASS_WORDS,
        NameHint.ORDINAL: token_set & _ORDINAL_WORDS,
        NameHint.COMMON_INPUT: only_token & _COMMON_INPUT_WORDS,
        NameHint.IDENTIFIER: (last_token == {"id"} or id_stems & _SUBJECT_WORDS - token_set)
        and not token_set & (_TARGET_WORDS | _CLASS_WORDS),
        NameHint.COUNTER: last_token & _COUNTER_WORDS or end_tokens & {"id", "#"},
        NameHint.SUBJECT: (token_set | id_stems) & _SUBJECT_WORDS
        and len(token_set - _COUNTER_WORDS - {"name", "code"}) == 1,
        NameHint.CODE: token_set & _CODE_WORDS,
        NameHint.COMMENT: last_token & _COMMENT_WORDS,
        NameHint.DATE: token_set & {"date", "timestamp", "datetime", "datum", "fecha"},
        NameHint.TIME: token_set & _TIME_WORDS
        and token_set <= _TIME_WORDS | _TIME_QUALIFIERS
        and not re.search(r"\d", column_name),
        NameHint.BIRTH: token_set & {"birth", "birthday", "birthdate", "born", "dob"},
        NameHint.TRAIN_FLAG: _TRAIN_FLAG_PATTERN.fullmatch("".join(tokens)),
        NameHint.HOLDOUT_FLAG: _HOLDOUT_FLAG_PATTERN.fullmatch("".join(tokens)),
        NameHint.NUMBERED: len(tokens) <= 1 and re.search(r"\d", column_name),
    }
    return reduce(
        or_, (hint for hint, is_match in matches_by_hint.items() if is_match), NameHint.NONE
    )


def is_class_column_name(column_name: str) -> bool:
    return NameHint.CLASSES in infer_name_hints(column_name)
