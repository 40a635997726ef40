/*
 * cell_plans.h
 *		Running a plan's scan of a cell under SERIALIZABLE.
 */
#ifndef GRIDINDEX_SERIALIZABLE_CELL_PLANS_H
#define GRIDINDEX_SERIALIZABLE_CELL_PLANS_H

#include "executor/execdesc.h"

extern PlanState *init_cell_plan(Plan *plan, Relation cell, EState *estate,
								 int flags);
extern void promote_planned_cells(QueryDesc *query);

#endif
