"""An invented catalogue of therapy games, and the files that describe it."""

from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from cdss_pipeline.sources.tables.scales import PUBLISHED_MAXIMA

MAPPING = {
    "ARAT_GRASP": ["REACH", "WHOLE_HAND"],
    "ARAT_GRIP": ["HOLD_AND_TURN"],
    "ARAT_PINCH": ["FINGERTIP"],
    "ARAT_GROSS": ["REACH", "SHOULDER"],
    "MOCA_ATTENTION": ["FOCUS", "SPEED"],
    "MOCA_VISUO": ["SCANNING"],
    "MOCA_RECALL": ["MEMORY"],
    "MOCA_NAMING": ["WORDS"],
    "MOCA_LANGUAGE": ["WORDS", "MEMORY"],
    "MOCA_ORIENTATION": ["PLACES"],
    "MOCA_ABSTRACTION": ["SORTING"],
}
MAXIMA = np.array([PUBLISHED_MAXIMA[subscale] for subscale in MAPPING])
FEATURES = list(dict.fromkeys(feature for features in MAPPING.values() for feature in features))
# Each game, and what it trains most.
GAMES = {
    "Apple picking": "REACH WHOLE_HAND SHOULDER",
    "Bead threading": "FINGERTIP FOCUS",
    "Bird watching": "SCANNING FOCUS WORDS",
    "Bread kneading": "WHOLE_HAND SHOULDER",
    "Bus route": "PLACES MEMORY SCANNING",
    "Card pairs": "MEMORY SCANNING FINGERTIP",
    "Coin jar": "FINGERTIP SORTING",
    "Drum circle": "SPEED REACH MEMORY",
    "Flower arranging": "FINGERTIP HOLD_AND_TURN REACH",
    "Harbour pilot": "HOLD_AND_TURN SCANNING PLACES",
    "Jam jars": "HOLD_AND_TURN WHOLE_HAND",
    "Kite flying": "SHOULDER FOCUS REACH",
    "Laundry day": "SORTING REACH WHOLE_HAND",
    "Market list": "MEMORY WORDS SORTING",
    "Name that tool": "WORDS SORTING",
    "Odd one out": "SORTING FOCUS SCANNING",
    "Paper boats": "FINGERTIP MEMORY HOLD_AND_TURN",
    "Post round": "PLACES SORTING REACH",
    "River rowing": "SHOULDER WHOLE_HAND SPEED",
    "Story cards": "WORDS MEMORY PLACES",
    "Table tennis": "SPEED SHOULDER SCANNING",
    "Tea service": "HOLD_AND_TURN FOCUS REACH",
    "Window washing": "SHOULDER REACH SCANNING",
}
FIRST_ID = 101


def write_catalogue(folder: Path, random: np.random.Generator, size: int = len(GAMES)) -> None:
    """Beyond the named games, a larger catalogue has variations of them."""
    names = [list(GAMES)[index % len(GAMES)] for index in range(size)]
    trained = np.array([[feature in GAMES[name].split() for feature in FEATURES] for name in names])
    levels = np.where(trained, random.integers(7, 11, trained.shape), random.integers(0, 4, trained.shape)) / 10
    catalogue = pd.DataFrame(levels, columns=FEATURES)
    catalogue.insert(0, "PROTOCOL_NAME", names)
    catalogue.insert(0, "PROTOCOL_ID", FIRST_ID + np.arange(size))
    catalogue.to_csv(folder / "protocol_attributes.csv", index=False)
    (folder / "mapping.yaml").write_text(yaml.safe_dump({"data": MAPPING}, sort_keys=False, default_flow_style=None))
