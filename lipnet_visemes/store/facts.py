"""What `run.json` holds. Which of the facts a run has depends on its experiment."""

from typing import Any, TypedDict


class SystemFacts(TypedDict, total=False):
    name: str  # of its files
    system: str  # the model's name, or `audio`
    map: str
    speaker: str  # in a study, whose system it is
    part: str  # the run inside this one that has its files
    units: int
    gaussians: int
    parameters: int
    mixtures: int  # if validation chose them
    retries: int  # how often the beam had to be widened
    scale: float
    penalty: float
    validation_accuracy: float
    homophenes: list[list[str]]


class Facts(TypedDict, total=False):
    format: int
    version: str
    settings: str  # these three are digests, and together the run's identity
    data: str
    plugins: str
    checksums: dict[str, str]
    experiment: str
    corpus: str | None  # None for imported models
    synthetic: bool
    utterances: dict[str, int]  # by side
    train_speakers: list[str]
    tracker: str
    tracking: dict[str, Any]
    worst_tracked: dict[str, list[tuple[str, int]]]  # by speaker: ids and frame numbers
    bridged_frames: int
    pictures: bool  # whether the run shows mouths
    features: str
    dimensions: int
    frame_rate: float
    aam_error: float | None
    grammar: str
    order: int
    vocabulary: int
    decoder: str
    beam: float | None
    device: str
    processes: int
    score_map: str
    score_visemes: dict[str, list[str]]
    systems: list[SystemFacts]
    clustering: dict[str, Any]
    learned: dict[str, Any]  # the size asked for, each learned map's published rivals, and the units of the poses
    parts: dict[str, dict[str, Any]]
    study: dict[str, Any]
    contrasted: list[str]  # the two visemes of lan2012's projections
    evaluated: str  # the name of the run that `evaluate` scored
    notes: list[str]
    failures: dict[str, str]
