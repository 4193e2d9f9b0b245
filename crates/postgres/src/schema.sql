-- Schema version 1. A store keeps the functions that it was created with, so any change here needs
-- a new version. schema.rs fills in the names in braces.

CREATE TABLE {schema}.shredlog_store (
    version integer NOT NULL,
    created_in text NOT NULL
);

-- Room is left on each page, so that a row's next version needs no new index entry.
CREATE TABLE {schema}.rows (
    tenant bytea NOT NULL,
    key bytea NOT NULL,
    value bytea NOT NULL,
    PRIMARY KEY (tenant, key)
) WITH (fillfactor = 80, toast_tuple_target = 8160);

CREATE TABLE {schema}.feed (
    tenant bytea NOT NULL,
    position bigint NOT NULL,
    value bytea NOT NULL,
    PRIMARY KEY (tenant, position)
) WITH (toast_tuple_target = 8160);

-- Ciphertext does not compress.
ALTER TABLE {schema}.rows ALTER value SET STORAGE EXTERNAL;
ALTER TABLE {schema}.feed ALTER value SET STORAGE EXTERNAL;

-- Reads. A STABLE function sees one snapshot throughout.

CREATE FUNCTION {schema}.get(owner bytea, keys bytea[]) RETURNS SETOF bytea
LANGUAGE plpgsql STABLE {index_plans} AS $$
BEGIN
    RETURN QUERY
    SELECT (SELECT r.value FROM {schema}.rows r WHERE r.tenant = owner AND r.key = asked)
    FROM unnest(keys) asked;
END $$;

-- Not max(), which is planned as a read of every entry while the feed is short.
CREATE FUNCTION {schema}.feed_len(owner bytea) RETURNS bigint
LANGUAGE plpgsql STABLE {index_plans} AS $$
BEGIN
    RETURN coalesce((
        SELECT f.position FROM {schema}.feed f WHERE f.tenant = owner
        ORDER BY f.position DESC LIMIT 1
    ), 0);
END $$;

-- A loop can stop at the byte limit, and octet_length does not fetch a large value.
CREATE FUNCTION {schema}.scan(
    owner bytea, low bytea, high bytea, backward boolean, max_items bigint, max_bytes bigint
) RETURNS TABLE (key bytea, value bytea)
LANGUAGE plpgsql STABLE {index_plans} AS $$
BEGIN
    IF backward THEN
        FOR key, value IN
            SELECT r.key, r.value FROM {schema}.rows r
            WHERE r.tenant = owner AND r.key >= low AND r.key < high
            ORDER BY r.key DESC LIMIT max_items
        LOOP
            RETURN NEXT;
            max_bytes := max_bytes - octet_length(value);
            EXIT WHEN max_bytes <= 0;
        END LOOP;
    ELSE
        FOR key, value IN
            SELECT r.key, r.value FROM {schema}.rows r
            WHERE r.tenant = owner AND r.key >= low AND r.key < high
            ORDER BY r.key LIMIT max_items
        LOOP
            RETURN NEXT;
            max_bytes := max_bytes - octet_length(value);
            EXIT WHEN max_bytes <= 0;
        END LOOP;
    END IF;
END $$;

-- The ranges come in the order to read them. A lateral join can only be a nested loop, which keeps
-- that order without a sort. A running sum takes half the time of a loop.
CREATE FUNCTION {schema}.read_feed(
    owner bytea, lows bigint[], highs bigint[], backward boolean, max_items bigint, max_bytes bigint
) RETURNS TABLE (number bigint, value bytea)
LANGUAGE plpgsql STABLE {index_plans} AS $$
BEGIN
    IF backward THEN
        RETURN QUERY SELECT summed.position, summed.value FROM (
            SELECT entry.*, sum(octet_length(entry.value)) OVER (ROWS UNBOUNDED PRECEDING) total
            FROM unnest(lows, highs) asked (low, high), LATERAL (
                SELECT f.position, f.value FROM {schema}.feed f
                WHERE f.tenant = owner AND f.position >= low AND f.position < high
                ORDER BY f.position DESC
            ) entry LIMIT max_items
        ) summed WHERE total - octet_length(summed.value) < max_bytes;
    ELSE
        RETURN QUERY SELECT summed.position, summed.value FROM (
            SELECT entry.*, sum(octet_length(entry.value)) OVER (ROWS UNBOUNDED PRECEDING) total
            FROM unnest(lows, highs) asked (low, high), LATERAL (
                SELECT f.position, f.value FROM {schema}.feed f
                WHERE f.tenant = owner AND f.position >= low AND f.position < high
                ORDER BY f.position
            ) entry LIMIT max_items
        ) summed WHERE total - octet_length(summed.value) < max_bytes;
    END IF;
END $$;

-- The indexes of the checks that fail, from 0, and the next feed position. NULL expects no row.
CREATE FUNCTION {schema}.check_rows(
    owner bytea, keys bytea[], expected bytea[], OUT failed bigint[], OUT first_position bigint
) LANGUAGE plpgsql STABLE {index_plans} AS $$
BEGIN
    SELECT
        ARRAY(
            SELECT c.number - 1 FROM unnest(keys, expected) WITH ORDINALITY c (key, value, number)
            WHERE c.value IS DISTINCT FROM
                (SELECT r.value FROM {schema}.rows r WHERE r.tenant = owner AND r.key = c.key)
        ),
        {schema}.feed_len(owner) + 1
    INTO failed, first_position;
END $$;

-- Writes. A tenant's commits take turns under a lock, which makes them serialisable, absent keys
-- included. The lock is advisory, as locking a row would write to it even for a refused commit.
CREATE FUNCTION {schema}.apply(
    owner bytea, check_keys bytea[], expected bytea[],
    put_keys bytea[], put_values bytea[], stamped boolean[], deleted bytea[], entries bytea[],
    rewritten bigint[], rewrites bytea[],
    OUT failed bigint[], OUT first_position bigint
) LANGUAGE plpgsql {index_plans} SET lock_timeout = '30s' AS $$
DECLARE
    checked record;
    deleted_key bytea;
    rewrite bytea;
    done integer := 0;
BEGIN
    -- The table's type gives each schema locks of its own. Tenants that share a hash only wait.
    PERFORM pg_advisory_xact_lock(
        hashtextextended(encode(owner, 'hex'), pg_typeof(NULL::{schema}.feed)::oid::bigint));
    checked := {schema}.check_rows(owner, check_keys, expected);
    failed := checked.failed;
    first_position := checked.first_position;
    IF cardinality(failed) > 0 THEN
        RETURN;
    END IF;

    WITH put AS (
        INSERT INTO {schema}.rows
        SELECT owner, p.key,
            CASE WHEN p.stamp THEN p.value || int8send(first_position) ELSE p.value END
        FROM unnest(put_keys, put_values, stamped) p (key, value, stamp)
        ON CONFLICT (tenant, key) DO UPDATE SET value = excluded.value
    )
    INSERT INTO {schema}.feed
    SELECT owner, first_position + e.number - 1, e.value
    FROM unnest(entries) WITH ORDINALITY e (value, number);

    FOREACH deleted_key IN ARRAY deleted LOOP
        DELETE FROM {schema}.rows r WHERE r.tenant = owner AND r.key = deleted_key;
    END LOOP;
    FOREACH rewrite IN ARRAY rewrites LOOP
        done := done + 1;
        UPDATE {schema}.feed f SET value = rewrite
        WHERE f.tenant = owner AND f.position = rewritten[done];
    END LOOP;
END $$;

-- Only a procedure without SET clauses may choose and end its transaction, so apply is apart.
CREATE PROCEDURE {schema}.commit_batch(
    owner bytea, check_keys bytea[], expected bytea[],
    put_keys bytea[], put_values bytea[], stamped boolean[], deleted bytea[], entries bytea[],
    rewritten bigint[], rewrites bytea[],
    INOUT failed bigint[], INOUT first_position bigint
) LANGUAGE plpgsql AS $$
DECLARE
    durability text := current_setting('synchronous_commit');
    time_limit interval := current_setting('statement_timeout');
    began timestamptz := now();
    applied record;
BEGIN
    -- A stricter level would check against a snapshot from before the lock was granted.
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        COMMIT;
        SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    END IF;
    -- Every other value waits for the disk, and says what the owner wants of replicas.
    durability := set_config(
        'synchronous_commit', CASE durability WHEN 'off' THEN 'on' ELSE durability END, true);

    applied := {schema}.apply(
        owner, check_keys, expected, put_keys, put_values, stamped, deleted, entries,
        rewritten, rewrites);
    failed := applied.failed;
    first_position := applied.first_position;
    -- The lock is released here, even if the client is never heard from again.
    COMMIT;
    -- In a procedure the limit also ends the wait for a synchronous standby, with only a warning.
    IF time_limit > '0' AND clock_timestamp() - began >= time_limit THEN
        RAISE query_canceled USING MESSAGE = 'statement_timeout passed while committing';
    END IF;
END $$;
