"""The report reader's vocabulary, as data.

A table maps a (tag, value) pair to phrases. Commas separate phrases, `a|b` matches either word, and a word
that ends in `?` is optional. Case, hyphens and the words in `FILLERS` are ignored. The longest match is used,
so a phrase under `Tag.WORD`, such as "air fluid line", suppresses the tags of its words.
"""
