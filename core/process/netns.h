/* Makes a socket in the network namespace of another process. */
#pragma once

/* Non-blocking. A `netns_fd` of -1 is loopscope's own. Returns the descriptor, or -errno. */
int netns_socket(int netns_fd, int family, int type, int protocol);
