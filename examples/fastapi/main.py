"""A sales report that pandas computes, and that somebody must approve if it finds a large refund."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import date
from typing import Any

import pandas as pd
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

import windlass


class Sale(BaseModel):
    day: date
    region: str
    cents: int


class Sales(BaseModel):
    sales: list[Sale] = Field(min_length=1)


class Decision(BaseModel):
    approved: bool


activities = windlass.App()


@activities.activity(timeout="10m", concurrency=2)
def summarize(batch: Sales) -> dict[str, Any]:
    frame = pd.DataFrame([sale.model_dump() for sale in batch.sales])
    windlass.current_call().log(f"{len(frame)} sales")
    return {
        "byRegion": frame.groupby("region")["cents"].sum().to_dict(),
        "bestDay": frame.groupby("day")["cents"].sum().idxmax(),
        "largestRefund": max(0, -frame["cents"].min()),
    }


# Every process of the server does this. They share one host, and another takes over if its process ends.
host = activities.host(store=".windlass/store", workflows=["report.yaml"])
client = host.async_client


@asynccontextmanager
async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
    async with host:
        yield


app = FastAPI(lifespan=lifespan)


@app.exception_handler(windlass.ApiError)
async def pass_on(_request: Request, error: windlass.ApiError) -> JSONResponse:
    return JSONResponse({"detail": error.detail}, error.status)


@app.put("/reports/{name}", status_code=202)
async def create_report(name: str, sales: Sales) -> dict[str, str]:
    """The name is the instance's id, so the same request again starts nothing."""
    instance = await client.start("report", sales, id=name)
    return {"name": instance.id}


@app.get("/reports/{name}")
async def read_report(name: str) -> dict[str, Any]:
    state = await client.instance(name).state()
    return {"status": state.status, "report": state.output or state.context}


@app.post("/reports/{name}/decision")
async def decide(name: str, decision: Decision) -> Any:
    return await client.instance(name).ask("com.example.report.decided", decision)
