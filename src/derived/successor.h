/*
 * successor.h
 *		The second Derived that a concurrent refresh builds.
 */
#ifndef GRIDINDEX_DERIVED_SUCCESSOR_H
#define GRIDINDEX_DERIVED_SUCCESSOR_H

#include "derived/derived.h"

/* A successor's store name is its predecessor's, and so many bytes more. */
#define SUCCESSOR_SUFFIX_BYTES 6

extern Derived *successor_new(const Derived *derived);
extern Derived *predecessor_of(const Derived *successor);
extern void successor_attend(const Derived *successor);
extern bool successor_is_attended(const Derived *successor);
extern void successor_abandon(const Derived *successor);
extern void successor_discard(const Derived *derived);
extern void successor_discard_for_drop(const Derived *derived);

#endif
