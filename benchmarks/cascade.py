"""Cascades: python benchmarks/cascade.py {llm,several,credit,latency} [FOLDER] [--seeds N]"""
