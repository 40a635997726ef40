/*
 * lines.h
 *		Reading a text file line by line.
 */
#ifndef GRIDINDEX_LINES_H
#define GRIDINDEX_LINES_H

/* A line of a file, valid until the next one is read. */
typedef struct Line
{
	const char *path;
	int64 number;
	char *text; /* valid UTF-8, without its ending */
} Line;

typedef struct LineReader LineReader;

extern LineReader *lines_open(const char *path, int encoding);
extern bool lines_next(LineReader *reader, Line *line);
extern void lines_close(LineReader *reader);
extern char *trim(char *text, const char *blanks);
extern void lines_reject(const Line *line, const char *problem,
						 const char *hint);

#endif
