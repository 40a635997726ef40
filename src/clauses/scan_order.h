/*
 * scan_order.h
 *		The order in which the server has a scan test its conditions.
 */
#ifndef GRIDINDEX_CLAUSES_SCAN_ORDER_H
#define GRIDINDEX_CLAUSES_SCAN_ORDER_H

#include "nodes/pathnodes.h"

extern List *in_order_of_scan(PlannerInfo *root, List *restrictions);

#endif
