# shellcheck shell=bash
# Runs jobs, one for each core, and adds up their results.  Source this file.
#
# A job may end its output with "N passed, N failed[, N skipped]".  One that does
# not counts as a single test, and one that breaks always counts as a failure.

readonly tally_pattern='^([0-9]+) passed, ([0-9]+) failed(, ([0-9]+) skipped)?$'
job_names=()

# Sets the folder, which must exist, for the jobs' output.
keep_jobs_in() {
	job_dir=$1
}

# start_job NAME COMMAND...: waits for a free core.  The output is held back
# until the job ends, so that it comes in one piece.
start_job() {
	local name=$1 file=$job_dir/job${#job_names[@]}
	shift

	while (($(jobs -rp | wc -l) >= $(nproc))); do
		wait -n || true
	done
	job_names+=("$name")
	(
		# A background job would otherwise ignore Ctrl-C.
		trap 'exit 130' INT
		set +e
		SECONDS=0
		(
			set -e
			"$@"
		) >"$file" 2>&1
		echo $? >"$file.status"
		flock 9
		echo "== $name ($SECONDS s)"
		grep -avE "$tally_pattern" "$file"
	) 9>"$job_dir/lock" &
}

# In a long log, a failure's cause would be far from the total.
recall_failure() {
	echo "FAILED  ${job_names[$1]}"
	grep -avE "$tally_pattern" "$job_dir/job$1" | tail -n 30 | sed 's/^/  | /' || true
}

# Waits for the jobs and prints the total.  Fails unless some pass and none fails.
finish_jobs() {
	local passed=0 failed=0 skipped=0 i status good bad

	wait
	echo '== Total'
	for i in "${!job_names[@]}"; do
		status=$(cat "$job_dir/job$i.status") || status=1
		good=$((status == 0)) bad=0
		if [[ $(grep -aE "$tally_pattern" "$job_dir/job$i" | tail -n 1) =~ $tally_pattern ]]; then
			good=${BASH_REMATCH[1]} bad=${BASH_REMATCH[2]}
			skipped=$((skipped + ${BASH_REMATCH[4]:-0}))
		fi
		((status == 0 || bad > 0)) || bad=1
		((bad == 0)) || recall_failure "$i"
		passed=$((passed + good)) failed=$((failed + bad))
	done

	if ((skipped > 0)); then
		echo "$passed passed, $failed failed, $skipped skipped"
	else
		echo "$passed passed, $failed failed"
	fi
	((passed > 0 && failed == 0))
}

# Ends a job that has nothing to test here.
skip_job() {
	echo "skipped: $1"
	echo '0 passed, 0 failed, 1 skipped'
}
