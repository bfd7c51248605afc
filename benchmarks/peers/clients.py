"""Each peer doing the same job in its own documented way: python clients.py NAME JOB.json

Every function returns the number of verdicts that it got, so that a peer that fails cannot look fast.
"""

import asyncio
import json
import sys
from pathlib import Path

MODEL = "gpt-4o"
IN_FLIGHT = 64


async def each(job, ask):
    slots = asyncio.Semaphore(IN_FLIGHT)

    async def one(trace, question):
        async with slots:
            return await ask(trace, question)

    answers = await asyncio.gather(*(one(trace, question) for trace in job["traces"] for question in job["questions"]))
    return sum(answer is not None for answer in answers)


def messages(trace, question):
    return [{"role": "user", "content": f"{trace}\n\n{question}"}]


async def bare_aiohttp(job):
    import aiohttp

    async def ask(trace, question):
        body = {"model": MODEL, "messages": messages(trace, question)}
        async with session.post(f"{job['url']}/chat/completions", json=body) as response:
            return (await response.json())["choices"][0]["message"]["content"]

    async with aiohttp.ClientSession() as session:
        return await each(job, ask)


async def bare_litellm(job):
    import litellm

    async def ask(trace, question):
        reply = await litellm.acompletion(f"openai/{MODEL}", messages(trace, question), api_base=job["url"])
        return reply.choices[0].message.content

    return await each(job, ask)


async def autoevals(job):
    from autoevals import LLMClassifier, init
    from openai import AsyncOpenAI

    init(AsyncOpenAI(base_url=job["url"]))
    judges = {
        question: LLMClassifier("q", "{{output}}\n\n" + question, {"Y": 1, "N": 0}, model=MODEL, use_cot=True)
        for question in job["questions"]
    }

    async def ask(trace, question):
        return (await judges[question].eval_async(output=trace)).score

    return await each(job, ask)


async def pydantic_evals(job):
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_evals import Case, Dataset
    from pydantic_evals.evaluators import LLMJudge

    async def recorded(trace):
        return trace

    model = OpenAIChatModel(MODEL, provider=OpenAIProvider(base_url=job["url"]))
    judges = [LLMJudge(rubric=question, model=model) for question in job["questions"]]
    dataset = Dataset(name="traces", cases=[Case(inputs=trace) for trace in job["traces"]], evaluators=judges)
    report = await dataset.evaluate(recorded, max_concurrency=IN_FLIGHT // len(judges), progress=False)
    return sum(len(case.assertions) for case in report.cases)


async def inspect_ai(job):
    from inspect_ai import Task, eval_async
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ModelOutput, get_model
    from inspect_ai.scorer import model_graded_qa, scorer
    from inspect_ai.solver import solver

    @solver
    def recorded():
        async def solve(state, generate):
            state.output = ModelOutput.from_content(MODEL, state.metadata["trace"])
            return state

        return solve

    grader = get_model(f"openai/{MODEL}", base_url=job["url"], responses_api=False)

    def asking(number, question):
        template = "{answer}\n\n" + question + "\n\n{instructions}"
        return scorer([], name=f"q{number}")(lambda: model_graded_qa(template, model=grader))()

    samples = [Sample(input="recorded", metadata={"trace": trace}) for trace in job["traces"]]
    task = Task(samples, solver=recorded(), scorer=[asking(*pair) for pair in enumerate(job["questions"])])
    (log,) = await eval_async(task, model=grader, max_connections=IN_FLIGHT)
    return sum(score.scored_samples or 0 for score in log.results.scores) or sum(len(s.scores) for s in log.samples)


async def autorubric(job):
    from autorubric import LLMConfig, Rubric
    from autorubric.graders import CriterionGrader

    config = LLMConfig(model=f"openai/{MODEL}", api_base=job["url"], max_parallel_requests=IN_FLIGHT)
    grader = CriterionGrader(judge_model_config=config)
    rubric = Rubric.from_dict([{"weight": 1.0, "requirement": question} for question in job["questions"]])
    results = await asyncio.gather(*(rubric.grade(to_grade=trace, grader=grader) for trace in job["traces"]))
    return sum(len(result.report) for result in results if result.score is not None)


if __name__ == "__main__":
    job = json.loads(Path(sys.argv[2]).read_text())
    verdicts = asyncio.run(globals()[sys.argv[1]](job))
    assert verdicts == len(job["traces"]) * len(job["questions"]), verdicts
