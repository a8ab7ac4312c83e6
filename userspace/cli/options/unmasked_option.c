#include "userspace/cli/options/unmasked_option.h"

#include "core/mask/mask.h"

static int take_option(void *settings, int option, const char *value, struct diag *d)
{
	(void)settings, (void)option, (void)value, (void)d;
	mask_turn_off();
	return 0;
}

const struct option_group unmasked_option = {
	(const struct option[]){ { "unmasked", no_argument, NULL, OPTION_LONG_ONLY }, { 0 } },
	"      --unmasked          show the secrets that an older loopscope has stored\n",
	take_option,
};
