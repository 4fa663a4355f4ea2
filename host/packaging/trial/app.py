import windlass

app = windlass.App()


@app.activity
def double(number: dict[str, int]) -> dict[str, int]:
    return {"n": number["n"] * 2}


with app.host(store="data", workflows=["add.yaml", "double-and-add.yaml"]) as client:
    print(client.start("double-and-add", {"n": 20}).output())
