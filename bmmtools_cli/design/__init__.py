"""A plan's conditions, terms and truths, resolved for one design of the grid."""
