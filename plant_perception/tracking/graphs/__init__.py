"""Three matchers of rooted graphs in 2D or 3D, behind one signature."""

from plant_perception.config import Matcher
from plant_perception.tracking.graphs.graph import Graph, NodeMatches

__all__ = ["Graph", "NodeMatches", "match_graphs"]


def match_graphs(earlier: Graph, later: Graph, matcher: Matcher = "transport") -> NodeMatches:
    """Match the nodes of two graphs one to one. Nodes of either may stay unmatched."""
    if matcher == "cosine":
        from plant_perception.tracking.graphs.cosine import match
    elif matcher == "graph_ot":
        from plant_perception.tracking.graphs.graph_ot import match
    else:
        from plant_perception.tracking.graphs.fused import match
    return match(earlier, later)
