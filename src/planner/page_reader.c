/*
 * page_reader.c
 *		Reading the rest of a heap scan's page at once.
 *
 * The server's scan has pinned the page and listed its visible rows.  We deform
 * those a column at a time.  The steps of one row depend on each other, but
 * those of different rows do not, so the processor overlaps them.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "base/compat.h"
#include "planner/page_reader.h"

/* Rows that are deformed up to some column. */
typedef struct PartlyRead
{
	int count;
	bool has_nulls;
	HeapTupleHeader headers[MaxHeapTuplesPerPage];
	char *rests[MaxHeapTuplesPerPage];
} PartlyRead;

/* Move the scan past its page's rows, or up to one that predates a column. */
static void
take_rows(HeapScanDesc scan, int reach, PartlyRead *rows)
{
	Page page = BufferGetPage(scan->rs_cbuf);
	const OffsetNumber *offsets = scan->rs_vistuples + scan->rs_cindex + 1;
	int left = (int) (scan->rs_ntuples - scan->rs_cindex - 1);
	uint16 flags = 0;
	int count;

	for (count = 0; count < left; count++)
	{
		HeapTupleHeader header = (HeapTupleHeader) PageGetItem(
			page, PageGetItemId(page, offsets[count]));

		if (HeapTupleHeaderGetNatts(header) < reach)
			break;
		flags |= header->t_infomask;
		rows->headers[count] = header;
		rows->rests[count] = (char *) header + header->t_hoff;
		pgstat_count_heap_getnext(scan->rs_base.rs_rd);
	}
	rows->count = count;
	rows->has_nulls = (flags & HEAP_HASNULL) != 0;
	scan->rs_cindex += count;
}

/* Read each row's next value.  The callers' constants make this loop short. */
static pg_attribute_always_inline void
read_values(PartlyRead *rows, int position, int16 length, bool by_value,
			int alignment, bool has_nulls, PageColumn *column)
{
	for (int i = 0, count = rows->count; i < count; i++)
	{
		char *value = rows->rests[i];

		if (has_nulls && (rows->headers[i]->t_infomask & HEAP_HASNULL) &&
			att_isnull(position, rows->headers[i]->t_bits))
		{
			column->values[i] = 0;
			column->nulls[i] = true;
			continue;
		}
		if (length != -1 || !VARATT_NOT_PAD_BYTE(value))
			value = (char *) TYPEALIGN(alignment, value);
		column->values[i] = fetch_att(value, by_value, length);
		rows->rests[i] = att_addlength_pointer(value, length, value);
	}
}

static void
read_column(PartlyRead *rows, Form_pg_attribute type, PageColumn *column)
{
	int position = type->attnum - 1;
	int alignment = (int) att_align_nominal(1, type->attalign);

	memset(column->nulls, false, rows->count);
	if (rows->has_nulls)
		read_values(rows, position, type->attlen, type->attbyval, alignment,
					true, column);
	else if (type->attlen == -1)
		read_values(rows, position, -1, false, alignment, false, column);
	else
		read_values(rows, position, type->attlen, type->attbyval, alignment,
					false, column);
}

/*
 * Where the scan's next page is in the buffers, or NULL.  It is not pinned, so
 * the address is only good for prefetching.  One miss ends these searches,
 * because each asks the kernel for a page that its readahead would bring
 * anyway.
 */
static const char *
find_next_page(HeapScanDesc scan, bool *has_missed)
{
	Buffer buffer;

	if (*has_missed || scan->rs_cblock + 1 >= scan->rs_nblocks)
		return NULL;
	buffer =
		PrefetchBuffer(scan->rs_base.rs_rd, MAIN_FORKNUM, scan->rs_cblock + 1)
			.recent_buffer;
	*has_missed = !BufferIsValid(buffer);
	return *has_missed ? NULL : BufferGetBlock(buffer);
}

/*
 * Take the rows that follow the current one on its page, in a cell that is read
 * whole, and return how many.  Of the cell's first "reach" columns, each is
 * stored where "columns" says, unless that is NULL.  The values last until the
 * scan moves.
 *
 * This may leave any rows to the scan, as it does those of other access
 * methods.
 */
int
read_rest_of_page(CellReader *reader, int reach, PageColumn *const *columns)
{
	TableScanDesc scan = reader->whole_cell;
	PartlyRead rows;
	PageColumn unwanted;
	const char *next_page;
	int fetched = 0;

	if (scan->rs_rd->rd_tableam != GetHeapamTableAmRoutine() ||
		!(scan->rs_flags & SO_ALLOW_PAGEMODE))
		return 0;
	take_rows((HeapScanDesc) scan, reach, &rows);
	next_page =
		find_next_page((HeapScanDesc) scan, &reader->cell->has_missed_page);
	for (int i = 0; i < reach; i++)
	{
		/* Waiting for memory takes longer than all this, so overlap the two. */
		for (; next_page && fetched < BLCKSZ * (i + 1) / reach;
			 fetched += PREFETCH_STEP)
			prefetch(next_page + fetched);
		read_column(&rows, TupleDescAttr(RelationGetDescr(scan->rs_rd), i),
					columns[i] ? columns[i] : &unwanted);
	}
	return rows.count;
}
