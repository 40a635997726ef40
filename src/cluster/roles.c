/*
 * roles.c
 *		Under which role the shards are reached.
 *
 * Citus connects to the workers as the current role.  Once a transaction has
 * changed a shard, no other role can reach that shard or one co-located with
 * it, as another connection would not see the change.  So we change shards as
 * their owner wherever we can, and remember who did.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/plancache.h"
#include "utils/rls.h"

#include "cluster/cluster.h"
#include "compat.h"

/* Lives in TopTransactionContext. */
static List *writers = NIL;

static void
forget_writers(XactEvent event, void *arg)
{
	writers = NIL;
}

void
cluster_roles_init(void)
{
	RegisterXactCallback(forget_writers, NULL);
}

void
cluster_note_writer(Oid role)
{
	MemoryContext caller;

	if (list_member_oid(writers, role))
		return;
	caller = MemoryContextSwitchTo(TopTransactionContext);
	writers = lappend_oid(writers, role);
	MemoryContextSwitchTo(caller);

	/* Cached plans would still send the session's role to the shards. */
	if (role != GetOuterUserId())
		ResetPlanCache();
}

bool
another_role_wrote_shards(void)
{
	return list_length(writers) > list_member_oid(writers, GetUserId());
}

/* Would the policy of the cells hide their rows from this role? */
bool
is_under_row_security(Oid cells)
{
	return check_enable_rls(cells, GetUserId(), true) == RLS_ENABLED;
}

bool
owner_may_create_beside(Oid relid)
{
	return schema_aclcheck(get_rel_namespace(relid), relation_owner(relid),
						   ACL_CREATE) == ACLCHECK_OK;
}

/* Who runs DDL that evaluates nothing on distributed cells. */
Oid
cluster_role_for_ddl(Oid cells, bool owner_suffices)
{
	Oid role = owner_suffices && !list_member_oid(writers, installer_role())
				   ? relation_owner(cells)
				   : installer_role();

	cluster_note_writer(role);
	return role;
}

/* Citus creates the shards as the owner, whoever builds the grid. */
void
cluster_check_owner(Oid source)
{
	Oid schema = get_rel_namespace(source);
	Oid owner = owner_for_build(source);

	if (schema_aclcheck(schema, owner, ACL_CREATE) != ACLCHECK_OK)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("role \"%s\" may not create objects in schema \"%s\"",
					   GetUserNameFromId(owner, false),
					   get_namespace_name(schema)),
				errdetail("The shards of a distributed grid are created by the "
						  "owner of its source."));
}

/* The workers would apply the policies, and say nothing of what they hide. */
void
cluster_check_all_rows_are_visible(Oid source, Oid owner)
{
	if (check_enable_rls(source, owner, true) == RLS_ENABLED &&
		table_is_distributed(source))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("cannot read every row of distributed table %s",
					   relation_sql_name(source)),
				errdetail("Row-level security is forced on its owner."),
				errhint("Give the owner BYPASSRLS, or use ALTER TABLE ... NO "
						"FORCE ROW LEVEL SECURITY."));
}
