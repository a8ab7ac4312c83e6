/*
 * For the static binary. To look up a host or a user, glibc would load whatever modules the host's
 * nsswitch.conf names, and those of another glibc can crash it. These sources are built in.
 */
#include <nss.h>

static __attribute__((constructor)) void use_built_in_sources(void)
{
	__nss_configure_lookup("hosts", "files dns");
	__nss_configure_lookup("passwd", "files");
	__nss_configure_lookup("group", "files");
	__nss_configure_lookup("initgroups", "files");
	__nss_configure_lookup("services", "files");
	__nss_configure_lookup("protocols", "files");
}
