"""`jaxda data`: the named benchmarks."""

from typing import Annotated

import typer

app = typer.Typer(help="List and download the named benchmarks.", no_args_is_help=True)


@app.command("list")
def list_benchmarks() -> None:
    """Show each benchmark, its entries, and which of them are on this machine."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    from jaxda.data.benchmarks.catalogue import BENCHMARKS, data_root

    table = Table(
        Column("Name", no_wrap=True),
        Column("Entries", min_width=17),
        "Present",
        "Description",
        box=box.SIMPLE_HEAD,
        leading=1,
        pad_edge=False,
    )
    for benchmark in BENCHMARKS.values():
        present = benchmark.present
        table.add_row(
            benchmark.name,
            "\n".join(benchmark.entries),
            "\n".join("yes" if key in present else "no" for key in benchmark.entries),
            f"{benchmark.description} ({benchmark.credit})",
        )
    Console().print(table)
    typer.echo(f"Use one as NAME:ENTRY. They are kept in {data_root()}; JAXDA_DATA moves that.")


@app.command("fetch")
def fetch_benchmark(
    name: Annotated[str, typer.Argument(help="A benchmark, or one entry as NAME:ENTRY.")],
) -> None:
    """Download what is missing of a benchmark, and check it."""
    from jaxda.data.benchmarks.read import fetch

    typer.echo(f"Fetching {name}...", err=True)
    fetch(name)
    typer.echo(f"{name} is ready")
