/*
 * listing.c
 *		Finding the part files of a directory, from its master if it has one.
 */
#include "postgres.h"

#include <sys/stat.h>

#include "mb/pg_wchar.h"
#include "storage/fd.h"

#include "files/format.h"
#include "files/lines.h"
#include "files/listing.h"

/* One of SpatialHadoop's kinds of index, named by the suffix of its master. */
typedef struct HadoopIndexType
{
	const char *name;
	bool has_copies;
	bool is_binary;
} HadoopIndexType;

static const HadoopIndexType index_types[] = {
	{"grid", true, false},	   {"str+", true, false},
	{"quadtree", true, false}, {"kdtree", true, false},
	{"str", false, false},	   {"zcurve", false, false},
	{"hilbert", false, false}, {"heap", false, false},
	{"rtree", false, true},	   {"r+tree", true, true},
};

static const HadoopIndexType *
index_type_of(const char *master)
{
	for (size_t i = 0; i < lengthof(index_types); i++)
	{
		if (strcmp(master + strlen(MASTER_PREFIX), index_types[i].name) != 0)
			continue;
		if (index_types[i].is_binary)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("the parts of an %s index are binary",
						   index_types[i].name),
					errhint("Index the data again with sindex:str or "
							"sindex:str+, whose parts are text."));
		return &index_types[i];
	}
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("master file \"%s\" is of an unknown index type", master),
			errhint("Rename it _master.grid if shapes are copied between "
					"cells, and _master.heap if not."));
}

static PartFile *
part_at(char *path)
{
	PartFile *part = palloc(sizeof(PartFile));

	*part = (PartFile){.path = path, .bounds = EMPTY_RECT, .records = -1};
	return part;
}

static PartFile *
read_master_line(const char *directory, const Line *line)
{
	const char *next = line->text;
	int64 cell = 0;
	double sides[4] = {0};
	int64 records = 0;
	int64 bytes;
	PartFile *part;

	if (!(format_get_integer(&next, &cell) && *next++ == ',' &&
		  format_get_doubles(&next, sides, lengthof(sides)) && *next++ == ',' &&
		  format_get_integer(&next, &records) && *next++ == ',' &&
		  format_get_integer(&next, &bytes) && *next++ == ',' && *next != '\0'))
		lines_reject(line, "expected id,x1,y1,x2,y2,records,bytes,file", NULL);
	next += strspn(next, " ");
	if (strpbrk(next, "/\\") || strcmp(next, ".") == 0 ||
		strcmp(next, "..") == 0)
		lines_reject(line, "the file is not in the master's directory", NULL);

	part = part_at(psprintf("%s/%s", directory, next));
	part->cell = cell;
	part->bounds = (Rect){sides[0], sides[1], sides[2], sides[3]};
	part->records = records;
	return part;
}

static int
compare_paths(const ListCell *a, const ListCell *b)
{
	return strcmp(((PartFile *) lfirst(a))->path,
				  ((PartFile *) lfirst(b))->path);
}

/* The PartFiles that a master lists, in order of name. */
static List *
read_master(const char *directory, const char *name)
{
	char *path = psprintf("%s/%s", directory, name);
	LineReader *reader = lines_open(path, PG_UTF8);
	List *parts = NIL;
	Line line;

	while (lines_next(reader, &line))
	{
		line.text = trim(line.text, " \t");
		if (*line.text)
			parts = lappend(parts, read_master_line(directory, &line));
	}
	lines_close(reader);
	list_sort(parts, compare_paths);
	for (int i = 1; i < list_length(parts); i++)
	{
		if (compare_paths(list_nth_cell(parts, i - 1),
						  list_nth_cell(parts, i)) == 0)
			ereport(ERROR, errcode(ERRCODE_BAD_COPY_FILE_FORMAT),
					errmsg("master file \"%s\" lists \"%s\" twice", path,
						   ((PartFile *) list_nth(parts, i))->path));
	}
	return parts;
}

/* Warn of each file that the master leaves out.  Both lists are sorted. */
static void
warn_of_unlisted(List *present, List *listed)
{
	ListCell *next = list_head(listed);
	ListCell *file;

	foreach(file, present)
	{
		while (next && compare_paths(next, file) < 0)
			next = lnext(listed, next);
		if (next == NULL || compare_paths(next, file) != 0)
			ereport(WARNING, errcode(ERRCODE_WARNING),
					errmsg("skipping \"%s\", which the master does not list",
						   ((PartFile *) lfirst(file))->path));
	}
}

/* List the files that Hadoop would read.  Returns the master's name or NULL. */
static char *
scan_directory(const char *path, PartListing *listing)
{
	DIR *directory = AllocateDir(path);
	struct dirent *entry;
	char *master = NULL;

	while ((entry = ReadDir(directory, path)))
	{
		const char *name = entry->d_name;

		if (strcmp(name, INCOMPLETE_FILE) == 0)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("the export to \"%s\" has not finished", path));
		if (strncmp(name, MASTER_PREFIX, strlen(MASTER_PREFIX)) == 0)
		{
			if (master)
				ereport(ERROR, errcode(ERRCODE_BAD_COPY_FILE_FORMAT),
						errmsg("directory \"%s\" has more than one master file",
							   path));
			master = pstrdup(name);
		}
		else if (strcmp(name, UNPLACED_FILE) == 0)
			listing->unplaced = psprintf("%s/%s", path, name);
		else if (name[0] != '_' && name[0] != '.')
			listing->parts =
				lappend(listing->parts, part_at(psprintf("%s/%s", path, name)));
	}
	FreeDir(directory);
	list_sort(listing->parts, compare_paths);
	return master;
}

/*
 * Find the parts to import from a path, in order of name and in the current
 * memory context.  A file stands for itself.  The caller has checked that the
 * user may read the server's files.
 */
PartListing
listing_read(const char *path)
{
	PartListing listing = {0};
	struct stat status;
	char *master;

	if (stat(path, &status) == 0 && !S_ISDIR(status.st_mode))
		return (PartListing){.parts = list_make1(part_at(pstrdup(path)))};

	master = scan_directory(path, &listing);
	if (master)
	{
		List *present = listing.parts;

		listing.has_copies = index_type_of(master)->has_copies;
		listing.parts = read_master(path, master);
		warn_of_unlisted(present, listing.parts);
	}
	else if (listing.parts == NIL)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_FILE),
			errmsg("directory \"%s\" has no master and no part files", path));
	return listing;
}
