/* The user who started loopscope, through sudo or not. */
#include "userspace/target/launch.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdint.h>
#include <sys/capability.h>
#include <unistd.h>

#include "core/memory.h"
#include "core/text.h"

/* The highest id means "leave it as it is" to the kernel. */
static bool read_id(const char *variable, id_t *out)
{
	const char *text = getenv(variable);

	if (!text || !*text || text[strspn(text, "0123456789")])
		return false;

	unsigned long id = strtoul(text, NULL, 10);

	*out = (id_t)id;
	return id < UINT32_MAX;
}

static void set_or_unset(const char *variable, const char *value)
{
	if (value)
		setenv(variable, value, 1);
	else
		unsetenv(variable);
}

/* `account` is NULL for a user whom the password database does not have. */
static void adopt_environment(const struct passwd *account)
{
	static const char *const of_sudo[] = { "SUDO_UID",  "SUDO_GID",	    "SUDO_USER",
					       "SUDO_HOME", "SUDO_COMMAND", "MAIL" };
	const char *name = account ? account->pw_name : getenv("SUDO_USER");

	set_or_unset("USER", name);
	set_or_unset("LOGNAME", name);
	set_or_unset("HOME", account ? account->pw_dir : getenv("SUDO_HOME"));
	set_or_unset("SHELL", account ? account->pw_shell : NULL);
	for (size_t i = 0; i < ARRAY_SIZE(of_sudo); i++)
		unsetenv(of_sudo[i]);
}

static int leave_sudo(struct diag *d)
{
	id_t uid, gid;

	if (!read_id("SUDO_UID", &uid) || !read_id("SUDO_GID", &gid))
		return diag_fail(d, -EINVAL,
				 "SUDO_UID and SUDO_GID do not name a user to run the program as; "
				 "set both, or unset SUDO_UID to run it as root");

	const struct passwd *account = getpwuid(uid);

	if ((account ? initgroups(account->pw_name, gid) : setgroups(0, NULL)) ||
	    setresgid(gid, gid, gid) || setresuid(uid, uid, uid))
		return diag_fail(d, -errno,
				 "cannot run the program as user %u: %s; give loopscope CAP_SETUID "
				 "and CAP_SETGID, or unset SUDO_UID to run it as root",
				 uid, strerror(errno));
	adopt_environment(account);
	return 0;
}

int invoker_become(struct diag *d)
{
	int err = getenv("SUDO_UID") && !getuid() ? leave_sudo(d) : 0;

	if (err)
		return err;

	/* The ambient set is emptied with the others. Root gets its own back at the exec. */
	cap_t none = cap_init();

	if (getuid() && cap_set_proc(none))
		err = diag_fail(d, -errno,
				"cannot keep loopscope's capabilities from the program: %s; allow "
				"the capset system call",
				strerror(errno));
	cap_free(none);
	return err;
}
