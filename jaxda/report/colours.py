"""Safe for colour-blind readers: two of Okabe and Ito's colours, and Paul Tol's "muted" set."""

SOURCE, TARGET = "#0072b2", "#e69f00"
COLOURS = (
    *("#332288", "#cc6677", "#117733", "#88ccee", "#ddcc77"),
    *("#882255", "#44aa99", "#999933", "#aa4499", "#000000"),
)
OTHER = "#c4c4c4"
