"""Benchmark a harness apart from its model: scenarios go in, ordinary traces come out."""
