/*
 * pack_toast.c
 *		Writing the TOAST table of a table whose pages are being packed.
 *
 * The rows come from a table that has toasted them already.  So each value
 * stays as it is stored there, and none is compressed again.  Only a row that
 * does not fit a page, such as one of a view, has more values moved out.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/genam.h"
#include "access/heaptoast.h"
#include "access/table.h"
#include "access/toast_internals.h"
#include "access/transam.h"
#include "utils/rel.h"

#include "base/compat.h"
#include "build/pack.h"

struct ToastPacker
{
	Relation table;
	MemoryContext context;

	/* These are NULL until a value needs them. */
	Relation toast;
	Relation index;
	HeapPacker *chunks;
};

/*
 * Start on a table that pack_heap_begin() accepts.  The packer goes with the
 * current memory context.
 */
ToastPacker *
pack_toast_begin(Relation table)
{
	ToastPacker *packer = palloc(sizeof(ToastPacker));

	*packer = (ToastPacker){.table = table, .context = CurrentMemoryContext};
	return packer;
}

static void
open_toast_table(ToastPacker *packer)
{
	MemoryContext caller = MemoryContextSwitchTo(packer->context);
	Oid relid = packer->table->rd_rel->reltoastrelid;

	packer->toast = table_open(relid, RowExclusiveLock);
	packer->index = index_open(toast_get_valid_index(relid, RowExclusiveLock),
							   RowExclusiveLock);
	packer->chunks = pack_heap_begin(packer->toast);
	MemoryContextSwitchTo(caller);
}

static void
add_chunk(ToastPacker *packer, Oid value, int32 number, const char *data,
		  Size size)
{
	struct varlena *bytes = palloc(VARHDRSZ + size);
	Datum values[] = {ObjectIdGetDatum(value), Int32GetDatum(number),
					  PointerGetDatum(bytes)};
	bool nulls[] = {false, false, false};
	HeapTuple chunk;

	SET_VARSIZE(bytes, VARHDRSZ + size);
	memcpy(VARDATA(bytes), data, size);
	chunk = heap_form_tuple(RelationGetDescr(packer->toast), values, nulls);
	pack_heap_add(packer->chunks, chunk);
	index_insert(packer->index, values, nulls, &chunk->t_self, packer->toast,
				 UNIQUE_CHECK_NO, false, NULL);
	heap_freetuple(chunk);
	pfree(bytes);
}

/*
 * Store a value that is in memory, compressed or not, and return its pointer.
 */
static Datum
move_out(ToastPacker *packer, struct varlena *value)
{
	struct varlena *result = palloc(TOAST_POINTER_SIZE);
	Size size = VARSIZE_ANY_EXHDR(value);

	/* The table is empty, so no ID of the counter's is taken. */
	varatt_external pointer = {
		.va_rawsize = (int32) toast_raw_datum_size(PointerGetDatum(value)),
		.va_extinfo = (uint32) size,
		.va_valueid = GetNewObjectId(),
		.va_toastrelid = packer->table->rd_rel->reltoastrelid,
	};

	if (VARATT_IS_COMPRESSED(value))
		VARATT_EXTERNAL_SET_SIZE_AND_COMPRESS_METHOD(
			pointer, size, VARDATA_COMPRESSED_GET_COMPRESS_METHOD(value));
	if (packer->toast == NULL)
		open_toast_table(packer);
	for (Size done = 0; done < size; done += TOAST_MAX_CHUNK_SIZE)
		add_chunk(
			packer, pointer.va_valueid, (int32) (done / TOAST_MAX_CHUNK_SIZE),
			VARDATA_ANY(value) + done, Min(size - done, TOAST_MAX_CHUNK_SIZE));

	SET_VARTAG_EXTERNAL(result, VARTAG_ONDISK);
	memcpy(VARDATA_EXTERNAL(result), &pointer, sizeof(pointer));
	return PointerGetDatum(result);
}

static bool
may_move_out(const ToastPacker *packer, int column)
{
	return OidIsValid(packer->table->rd_rel->reltoastrelid) &&
		   TupleDescAttr(RelationGetDescr(packer->table), column)->attstorage !=
			   TYPSTORAGE_PLAIN;
}

/* The largest value that a pointer would shorten, or -1. */
static int
largest_value(const ToastPacker *packer, const Datum *values, const bool *nulls)
{
	Size largest = MAXALIGN(TOAST_POINTER_SIZE);
	int found = -1;

	for (int i = 0; i < RelationGetNumberOfAttributes(packer->table); i++)
	{
		if (nulls[i] || !may_move_out(packer, i) ||
			VARSIZE_ANY(DatumGetPointer(values[i])) <= largest)
			continue;
		largest = VARSIZE_ANY(DatumGetPointer(values[i]));
		found = i;
	}
	return found;
}

/*
 * Return a row as pack_heap_add() needs it, which may be the row itself.  This
 * leaks into the current memory context, which the caller should reset.
 */
HeapTuple
pack_toast_row(ToastPacker *packer, HeapTuple row)
{
	TupleDesc columns = RelationGetDescr(packer->table);
	Size room = MaxHeapTupleSize - row->t_data->t_hoff;
	Datum *values;
	bool *nulls;
	int column;

	if (!HeapTupleHasExternal(row) && row->t_len <= MaxHeapTupleSize)
		return row;

	values = palloc(columns->natts * sizeof(Datum));
	nulls = palloc(columns->natts * sizeof(bool));
	heap_deform_tuple(row, columns, values, nulls);
	for (int i = 0; i < columns->natts; i++)
	{
		struct varlena *value = (struct varlena *) DatumGetPointer(values[i]);

		if (nulls[i] || TupleDescAttr(columns, i)->attlen != -1 ||
			!VARATT_IS_EXTERNAL(value))
			continue;
		values[i] = may_move_out(packer, i)
						? move_out(packer, detoast_external_attr(value))
						: PointerGetDatum(detoast_attr(value));
	}
	while (heap_compute_data_size(columns, values, nulls) > room &&
		   (column = largest_value(packer, values, nulls)) >= 0)
		values[column] = move_out(
			packer, (struct varlena *) DatumGetPointer(values[column]));
	return heap_form_tuple(columns, values, nulls);
}

/* Write the chunks that are left, and close the TOAST table. */
void
pack_toast_end(ToastPacker *packer)
{
	if (packer->toast == NULL)
		return;
	pack_heap_end(packer->chunks);
	index_close(packer->index, RowExclusiveLock);
	table_close(packer->toast, RowExclusiveLock);
}
