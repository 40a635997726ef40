/*
 * sample.c
 *		A repeatable sample of bounding boxes.
 *
 * The sample is the boxes with the smallest hashes, so it depends neither on
 * the order of the rows nor on any setting.  Equal boxes are taken or left
 * together.
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "layout/sample.h"

/* This many estimate a cell's size to about 3%. */
#define BOXES_PER_CELL 1024

/* With the sampler's spare room, 15 MB. */
#define MAX_SAMPLE_SIZE (256 * 1024)

typedef struct Candidate
{
	uint64 hash;
	Rect box;
} Candidate;

struct Sampler
{
	int32 size;
	int32 capacity;
	int32 count;
	uint64 max_hash; /* no larger one can be among the smallest */
	Candidate candidates[FLEXIBLE_ARRAY_MEMBER];
};

static inline int
compare_candidates(const Candidate *a, const Candidate *b)
{
	if (a->hash != b->hash)
		return a->hash < b->hash ? -1 : 1;
	/* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): bits, as hashed */
	return memcmp(&a->box, &b->box, sizeof(Rect));
}

#define ST_SORT sort_candidates
#define ST_ELEMENT_TYPE Candidate
#define ST_COMPARE(a, b) compare_candidates(a, b)
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

int32
sample_size_for(int64 cell_count)
{
	return (int32) Min(cell_count, MAX_SAMPLE_SIZE / BOXES_PER_CELL) *
		   BOXES_PER_CELL;
}

Sampler *
sampler_begin(int32 size)
{
	int32 capacity = size + size / 2 + 1;
	Sampler *sampler =
		palloc(offsetof(Sampler, candidates) + capacity * sizeof(Candidate));

	sampler->size = size;
	sampler->capacity = capacity;
	sampler->count = 0;
	sampler->max_hash = PG_UINT64_MAX;
	return sampler;
}

static void
keep_smallest(Sampler *sampler)
{
	sort_candidates(sampler->candidates, sampler->count);
	if (sampler->count > sampler->size)
	{
		sampler->count = sampler->size;
		sampler->max_hash = sampler->candidates[sampler->size - 1].hash;
	}
}

void
sampler_add(Sampler *sampler, const Rect *box)
{
	uint64 hash = hash_bytes_extended((const uint8 *) box, sizeof(Rect), 0);

	if (hash > sampler->max_hash)
		return;
	sampler->candidates[sampler->count++] = (Candidate){hash, *box};
	if (sampler->count == sampler->capacity)
		keep_smallest(sampler);
}

/* Frees the sampler. */
Sample
sampler_finish(Sampler *sampler)
{
	Sample sample;

	keep_smallest(sampler);
	sample.count = sampler->count;
	sample.boxes = palloc(sample.count * sizeof(Rect));
	for (int32 i = 0; i < sample.count; i++)
		sample.boxes[i] = sampler->candidates[i].box;
	pfree(sampler);
	return sample;
}
