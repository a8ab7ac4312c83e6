/* How to fix each problem that `doctor` finds: in a shell, with Docker, and on Kubernetes. */
#pragma once

#include "userspace/analysis/checkup.h"

enum setting {
	SETTING_SHELL,
	SETTING_DOCKER,
	SETTING_KUBECTL,
	SETTING_CNT
};

/* "shell", "docker", "kubectl" */
extern const char *const setting_names[SETTING_CNT];

struct remedy_wording {
	const char *name, *purpose; /* its JSON name, and a sentence */
	const char *commands[SETTING_CNT]; /* patterns for remedy_command() */
};

extern const struct remedy_wording remedy_wordings[REMEDY_CNT];

/* A command line, with capitals for what only the user knows, or NULL. The caller frees it. */
char *remedy_command(const struct checkup *checkup, enum remedy remedy, enum setting setting);
