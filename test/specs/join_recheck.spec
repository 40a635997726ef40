# GridJoin in commands that recheck a row after a concurrent update.
#
# Each command runs twice, on two copies of the tables: with GridJoin, and with
# the server's own plan as the oracle.  Both wait for the same writer.  Some
# run again after the spots have been given a child, or partitions.

setup
{
    SET client_min_messages = warning;
    CREATE TABLE ours_zones AS
    SELECT id, '' AS label, ST_Expand(ST_Point(10 * id, 0), 2) AS geom FROM generate_series(1, 8) id;
    CREATE TABLE ours_spots AS
    SELECT id, 0 AS zone, ST_Point(10 * id, CASE WHEN id > 7 THEN 50 ELSE 0 END) AS geom
    FROM generate_series(1, 300) id;
    CREATE TABLE plain_zones AS TABLE ours_zones;
    CREATE TABLE plain_spots AS TABLE ours_spots;
    ANALYZE ours_zones, ours_spots, plain_zones, plain_spots;
    CREATE TABLE results (copy text, joined boolean, rows text[]);

    CREATE TABLE commands (name text, command text);
    INSERT INTO commands VALUES
        ('update', $$UPDATE %1$s s SET zone = z.id FROM %2$s z WHERE ST_Contains(z.geom, s.geom) RETURNING s.id, z.id$$),
        ('update_zones', $$UPDATE %2$s z SET label = 'taken' FROM %1$s s WHERE ST_Contains(z.geom, s.geom) RETURNING z.id, s.id$$),
        ('using', $$DELETE FROM %1$s s USING %2$s z WHERE ST_Distance(z.geom, s.geom) < 1 RETURNING s.id, z.id$$),
        ('exists', $$DELETE FROM %2$s z WHERE EXISTS (SELECT FROM %1$s s WHERE ST_Contains(z.geom, s.geom)) RETURNING z.id, 0$$),
        ('not_exists', $$DELETE FROM %1$s s WHERE NOT EXISTS (SELECT FROM %2$s z WHERE ST_Contains(z.geom, s.geom)) RETURNING s.id, 0$$),
        ('merge', $$MERGE INTO %1$s s USING %2$s z ON ST_Contains(z.geom, s.geom) WHEN MATCHED THEN UPDATE SET zone = z.id WHEN NOT MATCHED THEN INSERT (id) VALUES (-z.id)$$),
        ('lock', $$SELECT s.id, z.id FROM %1$s s JOIN %2$s z ON ST_Contains(z.geom, s.geom) FOR UPDATE$$),
        ('share', $$SELECT z.id, s.id FROM %2$s z LEFT JOIN %1$s s ON ST_Contains(z.geom, s.geom) FOR SHARE OF z$$);

    CREATE PROCEDURE run(copy text, wanted text) LANGUAGE plpgsql AS $$
    DECLARE
        spots text := copy || '_spots';
        zones text := copy || '_zones';
        query text := (SELECT format(command, spots, zones) FROM commands WHERE name = wanted);
        plan text;
        rows text[];
    BEGIN
        EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
        IF wanted = 'merge' THEN
            EXECUTE query;
        ELSE
            EXECUTE format('WITH r (a, b) AS (%s) SELECT array_agg(r::text ORDER BY a, b) FROM r', query)
            INTO rows;
        END IF;
        INSERT INTO results VALUES (copy, plan ~ 'GridJoin', rows);
    END $$;

    -- Each table of the tree gets rows with the same ctids.
    CREATE PROCEDURE split(copy text, partitioned boolean) LANGUAGE plpgsql AS $$
    BEGIN
        EXECUTE format(CASE WHEN partitioned THEN $q$
            ALTER TABLE %1$s_spots RENAME TO whole;
            CREATE TABLE %1$s_spots (LIKE whole) PARTITION BY LIST ((id %% 2));
            CREATE TABLE %1$s_even PARTITION OF %1$s_spots FOR VALUES IN (0);
            CREATE TABLE %1$s_odd PARTITION OF %1$s_spots DEFAULT;
            INSERT INTO %1$s_spots TABLE whole;
            DROP TABLE whole;$q$ ELSE $q$
            CREATE TABLE %1$s_even () INHERITS (%1$s_spots);
            WITH moved AS (DELETE FROM %1$s_spots WHERE id %% 2 = 0 RETURNING *)
            INSERT INTO %1$s_even TABLE moved;$q$ END || 'ANALYZE %1$s_spots, %1$s_even', copy);
    END $$;

    -- Spots stay in their zone, leave it, enter another or vanish.  So do zones.
    CREATE PROCEDURE disturb(copy text) LANGUAGE plpgsql AS $$
    BEGIN
        EXECUTE format($q$
            UPDATE %1$s_spots SET geom = ST_Translate(geom, 1, 1) WHERE id IN (1, 9);
            UPDATE %1$s_spots SET geom = ST_Translate(geom, 0, 20) WHERE id = 2;
            UPDATE %1$s_spots SET geom = ST_Point(80, 0) WHERE id IN (3, 10);
            UPDATE %1$s_spots SET geom = NULL WHERE id = 11;
            DELETE FROM %1$s_spots WHERE id IN (4, 12);
            UPDATE %1$s_zones SET geom = ST_Translate(geom, 0, 20) WHERE id = 5;
            UPDATE %1$s_zones SET geom = ST_Expand(geom, 1) WHERE id IN (6, 8);$q$, copy);
    END $$;
}

teardown
{
    DROP TABLE ours_zones, ours_spots, plain_zones, plain_spots, results, commands CASCADE;
    DROP PROCEDURE run, split, disturb;
}

session writer
step inherit { CALL split('ours', false); CALL split('plain', false); }
step partition { CALL split('ours', true); CALL split('plain', true); }
step disturb { BEGIN; CALL disturb('ours'); CALL disturb('plain'); }
step commit { COMMIT; }
step compare
{
    SELECT o.joined AND NOT p.joined AS joined, o.rows IS NOT DISTINCT FROM p.rows AS same_rows,
           ARRAY(SELECT s::text FROM ours_spots s UNION ALL SELECT z::text FROM ours_zones z ORDER BY 1) =
           ARRAY(SELECT s::text FROM plain_spots s UNION ALL SELECT z::text FROM plain_zones z ORDER BY 1)
               AS same_tables,
           o.rows[:8] AS first_rows
    FROM results o, results p WHERE o.copy = 'ours' AND p.copy = 'plain';
}

session ours
setup { LOAD 'gridindex'; SET enable_nestloop = off; SET jit = off; }
step ours_update { CALL run('ours', 'update'); }
step ours_update_zones { CALL run('ours', 'update_zones'); }
step ours_using { CALL run('ours', 'using'); }
step ours_exists { CALL run('ours', 'exists'); }
step ours_not_exists { CALL run('ours', 'not_exists'); }
step ours_merge { CALL run('ours', 'merge'); }
step ours_lock { CALL run('ours', 'lock'); }
step ours_share { CALL run('ours', 'share'); }

session plain
setup { LOAD 'gridindex'; SET gridindex.enable_join = off; SET jit = off; }
step plain_update { CALL run('plain', 'update'); }
step plain_update_zones { CALL run('plain', 'update_zones'); }
step plain_using { CALL run('plain', 'using'); }
step plain_exists { CALL run('plain', 'exists'); }
step plain_not_exists { CALL run('plain', 'not_exists'); }
step plain_merge { CALL run('plain', 'merge'); }
step plain_lock { CALL run('plain', 'lock'); }
step plain_share { CALL run('plain', 'share'); }

permutation disturb ours_update plain_update(ours_update) commit compare
permutation disturb ours_update_zones plain_update_zones(ours_update_zones) commit compare
permutation disturb ours_using plain_using(ours_using) commit compare
permutation disturb ours_exists plain_exists(ours_exists) commit compare
permutation disturb ours_not_exists plain_not_exists(ours_not_exists) commit compare
permutation disturb ours_merge plain_merge(ours_merge) commit compare
permutation disturb ours_lock plain_lock(ours_lock) commit compare
permutation disturb ours_share plain_share(ours_share) commit compare
permutation inherit disturb ours_update plain_update(ours_update) commit compare
permutation inherit disturb ours_not_exists plain_not_exists(ours_not_exists) commit compare
permutation partition disturb ours_update plain_update(ours_update) commit compare
permutation partition disturb ours_using plain_using(ours_using) commit compare
permutation partition disturb ours_merge plain_merge(ours_merge) commit compare
