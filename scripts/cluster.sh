# shellcheck shell=bash
# A private installation and a throw-away cluster.  Source this file.
#
# PostgreSQL finds its library and share directories relative to its own
# executable.  A copy of the executable, beside links to the rest, therefore
# sees our build of the extension, and the real installation is never written.

# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# Version 0.1.0, from which the test of updates starts.
readonly release_commit=61165fb953a32ebabe5891a911b1cc4e87704b6f

# The server refuses to run as root.
if ((EUID == 0)); then
	as_server=(setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups)
else
	as_server=(env)
fi

give_to_server() {
	if ((EUID == 0)); then
		chown -R nobody: "$@"
	fi
}

# Runs make for the chosen server, in the current directory.
make_for_server() (
	local options=(PG_CONFIG="$pg_config") flags=${PG_CPPFLAGS:-} compiler

	# conda-forge's server names a compiler that it does not install, and its
	# headers want <xlocale.h>, which left glibc in 2.26.
	read -r compiler _ < <("$pg_config" --cc)
	if ! command -v "$compiler" >/dev/null; then
		options+=(CC=gcc)
		mkdir -p compat
		[[ -e compat/xlocale.h ]] || echo '#include <locale.h>' >compat/xlocale.h
		flags+=' -idirafter compat'
	fi

	# The calling make's variables, DATA among them, mean other things to PGXS.
	unset MAKEFLAGS MAKELEVEL DATA TESTS
	PG_CPPFLAGS=$flags make -s -j"$(nproc)" "${options[@]}" "$@" >&2
)

# Enters a folder to build in, and locks it until the calling subshell ends.  The
# folder is emptied if it was last used for another server.
enter_build_folder() {
	mkdir -p "$1"
	cd "$1" || exit
	exec 9>"$1.lock"
	flock 9

	if ! "$pg_config" | cmp -s - pg_config.out; then
		find . -mindepth 1 -delete
		"$pg_config" >pg_config.out
	fi
}

# build_in FOLDER [GOAL...]: builds from links to the sources.  With VPATH
# instead, make would pick up the objects of a plain "make" in the root.
build_in() (
	local options=() file

	enter_build_folder "$1"
	shift
	find . -type l -delete
	ln -s "$root"/{Makefile,gridindex.control,sql} .
	while IFS= read -r file; do
		mkdir -p "${file%/*}"
		ln -s "$root/$file" "$file"
	done < <(cd "$root" && find src -name '*.[ch]')

	# Fortified string functions would bypass AddressSanitizer's checks.
	if [[ -n ${SANITIZE:-} ]]; then
		options+=(COPT="-O1 -Wp,-U_FORTIFY_SOURCE -fno-sanitize-recover=all \
			-fsanitize=address,undefined,float-cast-overflow")
	fi
	make_for_server "${options[@]}" "$@"
)

# build_with_asserts [GOAL...]: builds in $build_dir/obj-assert with Assert on,
# which works with a server that has it off: see docs/packaging.md.
build_with_asserts() {
	PG_CPPFLAGS="${PG_CPPFLAGS:-} -DUSE_ASSERT_CHECKING" build_in "$build_dir/obj-assert" "$@"
}

# These two install under $1.  The first is the build that users get.
build_and_install() {
	build_in "$build_dir/obj" install DESTDIR="$1"
}

build_and_install_with_asserts() {
	build_with_asserts install DESTDIR="$1"
}

# A shallow clone or an archive lacks the commit of 0.1.0.
has_release() {
	git -C "$root" cat-file -e "$release_commit^{commit}" 2>/dev/null
}

# build_release [GOAL...]: builds 0.1.0 in $release_dir, unless that is done.  It
# only has to write a few rows, so it is not optimised.
build_release() (
	enter_build_folder "$release_dir"
	if [[ ! -e unpacked ]]; then
		git -C "$root" archive "$release_commit" Makefile gridindex.control sql src | tar -x
		touch unpacked
	fi
	make_for_server COPT='-O0 -g0 -Wp,-U_FORTIFY_SOURCE' "$@"
)

# Links into directory $2 each entry of directory $1 that it lacks.
link_missing() {
	local entry missing=()

	for entry in "$1"/*; do
		[[ -e $2/${entry##*/} || ${entry##*/} == gridindex* ]] || missing+=("$entry")
	done
	((${#missing[@]} == 0)) || ln -s -t "$2" "${missing[@]}"
}

# conda-forge's server does not look beside itself.  It has its folders as strings
# with room to spare, which conda rewrites when it installs it.  This puts $1
# before them in the executable $2, and leaves any other build as it is.
move_padded_paths() {
	PREFIX=$1 FOLDERS=$("$pg_config" --bindir --sharedir --pkglibdir) perl -0777 -pi -e '
		my $folders = join "|", map {quotemeta} split /\n/, $ENV{FOLDERS};
		my $room = length $ENV{PREFIX};
		s/(?<=\0)($folders)\0{$room}(?=\0)/$ENV{PREFIX}$1/g' "$2"
}

# AddressSanitizer must be in a process from its start.  The server frees little
# before it exits, so leaks are not reported.
preload_sanitizers() {
	mkdir "$scratch/sanitizers"
	give_to_server "$scratch/sanitizers"
	# This empty library starts the sanitizer first.  Started from within
	# another library's call to gettext, it would leave a lock stuck.
	gcc -x c /dev/null -shared -fsanitize=address -Wl,-z,initfirst -o "$scratch/first.so"
	as_server+=(env LD_PRELOAD="$(gcc -print-file-name=libasan.so) $scratch/first.so"
		ASAN_OPTIONS="detect_leaks=0:detect_stack_use_after_return=0:malloc_context_size=5:log_path=$scratch/sanitizers/report"
		UBSAN_OPTIONS=print_stacktrace=1)
}

# stage_installation INSTALLER: sets $scratch, which goes when the script ends,
# and puts the private installation in it on the PATH.  INSTALLER is a command
# that installs the extension under its argument.
stage_installation() {
	local installer=$1 prefix bindir directory program

	choose_server
	[[ -e $("$pg_config" --sharedir)/extension/postgis.control ]] ||
		die "PostGIS is not installed for $pg_config"

	mkdir -p "$build_dir"
	umask 022
	scratch=$(mktemp -d "${TMPDIR:-/tmp}/gridindex.XXXXXX")
	trap remove_scratch EXIT
	trap 'exit 129' HUP
	trap 'exit 130' INT
	trap 'exit 143' TERM
	chmod 755 "$scratch"

	prefix=$scratch/install
	"$installer" "$prefix"
	[[ -z ${SANITIZE:-} ]] || preload_sanitizers
	# A test writes dictionary files of its own.
	directory=$prefix$("$pg_config" --sharedir)/tsearch_data
	mkdir -p "$directory"
	give_to_server "$directory"
	for directory in "$("$pg_config" --pkglibdir)" "$("$pg_config" --sharedir)"{/extension,/tsearch_data,}; do
		link_missing "$directory" "$prefix$directory"
	done

	bindir=$("$pg_config" --bindir)
	mkdir -p "$prefix$bindir"
	cp "$bindir"/{postgres,initdb,pg_ctl} "$prefix$bindir"
	move_padded_paths "$prefix" "$prefix$bindir/postgres"
	for program in "$bindir"/{pg_*,pgbench,psql,*db,*user}; do
		[[ -e $prefix$program ]] || ln -s "$program" "$prefix$program"
	done
	PATH=$prefix$bindir:$PATH

	# conda-forge's PROJ finds its database only in an activated environment.
	if [[ -e $bindir/../share/proj/proj.db ]]; then
		export PROJ_DATA=$bindir/../share/proj
	fi

	# No setting of the caller's may lead a client to another server.
	unset "${!PG@}"
}

# Starts a cluster and points libpq's variables at it.  It trusts every
# connection, so its only socket is in a directory closed to other users.
# Autovacuum would change statistics and take locks at moments of its own.
start_cluster() {
	local home=$scratch/cluster

	mkdir -m 700 "$home"
	give_to_server "$home"
	export PGHOST=$home PGPORT=5432 PGUSER=postgres PGDATABASE=postgres

	env -C "$home" "${as_server[@]}" initdb --pgdata=data --username=postgres \
		--auth=trust --encoding=UTF8 --no-locale --no-sync >/dev/null
	cat >>"$home/data/postgresql.conf" <<-CONF
		listen_addresses = ''
		unix_socket_directories = '$home'
		fsync = off
		autovacuum = off
		${CLUSTER_SETTINGS:-}
	CONF
	if ! env -C "$home" "${as_server[@]}" pg_ctl start --silent --pgdata=data --log=server.log; then
		cat "$home/server.log" >&2
		die "the throw-away cluster did not start"
	fi
}

# Stops every server under $scratch, those of interrupted TAP tests included.
remove_scratch() {
	local pid_file

	trap '' HUP INT TERM
	while IFS= read -r pid_file; do
		env -C / "${as_server[@]}" pg_ctl stop --silent --mode=immediate \
			--pgdata="${pid_file%/*}" || true
	done < <(find "$scratch" -name postmaster.pid)
	if [[ -e $scratch/cluster/server.log ]]; then
		cp "$scratch/cluster/server.log" "$build_dir/server.log" || true
	fi
	rm -rf "$scratch"
}
