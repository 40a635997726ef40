/*
 * capture.h
 *		Following the writes to a source.  See the README in this folder.
 */
#ifndef GRIDINDEX_CAPTURE_H
#define GRIDINDEX_CAPTURE_H

#include "nodes/parsenodes.h"

/* capture.c */
extern void capture_init(void);
extern void capture_check_idle(Oid source);

/* triggers.c */
extern void capture_check_source(Oid source);
extern bool capture_is_installed(Oid source);
extern bool capture_is_complete(Oid source);
extern void capture_install(Oid source);
extern void capture_remove_unused(Oid relid);
extern void triggers_enable_always(Oid relid);
extern bool triggers_guard_table(Oid relid);
extern void triggers_check_replace(const CreateTrigStmt *command);

#endif
