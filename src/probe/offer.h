/*
 * offer.h
 *		What the planning of every GridProbe has in common.
 */
#ifndef GRIDINDEX_PROBE_OFFER_H
#define GRIDINDEX_PROBE_OFFER_H

#include "probe/conditions.h"
#include "probe/probe.h"

/* The tables and subqueries that a relation is made of. */
typedef struct MemberSurvey
{
	int count;
	double tuples;
	double pages;
	bool are_plain;		 /* tables, which we can scan by ourselves */
	bool are_repeatable; /* reading them again would give the same rows */
} MemberSurvey;

/* What all the GridProbes of a relation have in common. */
typedef struct ProbeOffer
{
	PlannerInfo *root;
	RelOptInfo *rel;
	RangeTblEntry *entry;
	WholePathMaker make_whole_path; /* NULL if the own plan is the source */
	MemberSurvey members;			/* a grid counts as one, like a table */
	ProbeConditions conditions;
	PathTarget *columns; /* of the scan tuple */
	RelOptInfo *own_rel; /* the relation, with the own plan's restrictions */
	ProbeOptions options;
	Path *source;			 /* NULL until it is needed */
	const RelOptInfo *outer; /* has the probe, if a nested loop passes it */
} ProbeOffer;

/* nearest_paths.c */
extern bool is_nearest_path(const Path *path);
extern void restore_partitions(RelOptInfo *rel);

/* members.c */
extern MemberSurvey members_survey(PlannerInfo *root, const RelOptInfo *rel);
extern bool members_may_be_pruned(const RelOptInfo *rel, List *restrictions);
extern Path *members_whole_path(PlannerInfo *root, RelOptInfo *rel);

/* offer.c */
extern bool offer_prepare(ProbeOffer *offer);
extern RelOptInfo *offer_restricted_copy(PlannerInfo *root,
										 const RelOptInfo *original,
										 List *restrictions,
										 PathTarget *target);
extern Path *offer_copy_scan(const ProbeOffer *offer, const Path *path);
extern Path *offer_source_path(ProbeOffer *offer);
extern bool offer_find_order(const ProbeOffer *offer, List *pathkeys,
							 StoreOrder *order);
extern void offer_estimate_own_plan(const ProbeOffer *offer, const Path *path,
									ProbeOptions *options);
extern bool offer_is_grid_scan(const Path *path);
extern int offer_spatial_index_clauses(const ProbeOffer *offer,
									   const IndexPath *index);
extern bool offer_is_on_plane(const ProbeOffer *offer);
extern Const *offer_options_as_bytes(const ProbeOptions *options);

#endif
