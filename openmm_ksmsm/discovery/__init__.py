"""Finding metastable states with no tuning.

The steps, in order: `encoding` puts every feature on one bounded scale; `screening` keeps the few
slow `channels`; `modes` finds slow coordinates at every window length; `metastability` tests them for
levels; `grouping` clusters windows by KS distance; `states` moves the boundaries to the frame; and
`search` repeats the last four within each state.
"""
