"""The stage graph, its workers, and the run folder."""
