"""Scores a text with the team's own model."""

import scoring
from fastapi import FastAPI

api = FastAPI()


@api.get("/health")
def health() -> dict[str, int]:
    return {"weights": scoring.size()}


@api.get("/score")
def score(text: str) -> dict[str, float]:
    return {"score": scoring.score(text)}
