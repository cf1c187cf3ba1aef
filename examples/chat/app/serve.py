"""Answers chat messages with the model in a folder, on the CPU."""

import argparse

import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel
from transformers import AutoModelForCausalLM, AutoTokenizer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", required=True)
parser.add_argument("--port", type=int, default=8000)
arguments = parser.parse_args()

tokenizer = AutoTokenizer.from_pretrained(arguments.model)
model = AutoModelForCausalLM.from_pretrained(arguments.model, dtype="float32")
api = FastAPI()


class Chat(BaseModel):
    messages: list[dict[str, str]]
    max_tokens: int = 64


@api.get("/health")
def health() -> dict[str, str]:
    return {"status": "ok"}


@api.post("/chat")
def chat(asked: Chat) -> dict[str, str]:
    prompt = tokenizer.apply_chat_template(
        asked.messages, add_generation_prompt=True, return_dict=True, return_tensors="pt"
    )
    [tokens] = model.generate(**prompt, max_new_tokens=asked.max_tokens, do_sample=False)
    return {"answer": tokenizer.decode(tokens[prompt["input_ids"].shape[1] :], skip_special_tokens=True)}


uvicorn.run(api, host="0.0.0.0", port=arguments.port)
