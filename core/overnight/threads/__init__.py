"""Work that is asked for on a forge, and pull requests seen through to their merge.

A delivery is only a hint that a thread has changed. What is done follows from reading the thread itself, so
deliveries may come twice, late, in any order, or not at all.
"""
