/*
 * An addon for what JavaScript cannot do: take a file lock or a mutex, and map a file.
 * It declares the little of Node-API that it uses, so that it builds without Node's headers.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#define HOLD_US 250000
#define CHECKSUM_ROUNDS 2000000

typedef void *(*napi_callback)(void *env, void *info);

int napi_create_function(void *env, const char *name, size_t length, napi_callback callback,
			 void *data, void **result);
int napi_set_named_property(void *env, void *object, const char *name, void *value);
int napi_create_external_arraybuffer(void *env, void *data, size_t length, void *finalize,
				     void *hint, void **result);
void *napi_register_module_v1(void *env, void *exports);

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t held;
static volatile uint32_t digest;

static int open_or_abort(const char *path)
{
	int fd = open(path, O_RDWR | O_CREAT, 0600);

	if (fd < 0)
		abort();
	return fd;
}

static void *hold_file(void *unused)
{
	int fd = open_or_abort("store.lock");

	flock(fd, LOCK_EX);
	pthread_barrier_wait(&held);
	usleep(HOLD_US);
	close(fd);
	return unused;
}

static void *hold_mutex(void *unused)
{
	pthread_mutex_lock(&mutex);
	pthread_barrier_wait(&held);
	usleep(HOLD_US);
	pthread_mutex_unlock(&mutex);
	return unused;
}

/* Returns once another thread has the lock. */
static void start_holder(void *(*hold)(void *))
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, hold, NULL) != 0)
		abort();
	pthread_detach(thread);
	pthread_barrier_wait(&held);
}

static void *lock_file(void *env __attribute__((unused)), void *info __attribute__((unused)))
{
	int fd = open_or_abort("store.lock");

	start_holder(hold_file);
	flock(fd, LOCK_EX);
	close(fd);
	return NULL;
}

static void *lock_mutex(void *env __attribute__((unused)), void *info __attribute__((unused)))
{
	start_holder(hold_mutex);
	pthread_mutex_lock(&mutex);
	pthread_mutex_unlock(&mutex);
	return NULL;
}

static void *checksum(void *env __attribute__((unused)), void *info __attribute__((unused)))
{
	for (uint32_t i = 0; i < CHECKSUM_ROUNDS; i++)
		digest = digest * 31 + i;
	return NULL;
}

/* Maps table.db with none of it in memory and no read-ahead: each new page is a major fault. */
static void *map_cold_table(void *env, void *info __attribute__((unused)))
{
	int fd = open_or_abort("table.db");
	size_t size = (size_t)lseek(fd, 0, SEEK_END);
	void *table = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
	void *buffer = NULL;

	if (table == MAP_FAILED)
		abort();
	fsync(fd);
	posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	madvise(table, size, MADV_RANDOM);
	close(fd);
	napi_create_external_arraybuffer(env, table, size, NULL, NULL, &buffer);
	return buffer;
}

static void export_function(void *env, void *exports, const char *name, napi_callback callback)
{
	void *function = NULL;

	napi_create_function(env, name, strlen(name), callback, NULL, &function);
	napi_set_named_property(env, exports, name, function);
}

void *napi_register_module_v1(void *env, void *exports)
{
	pthread_barrier_init(&held, NULL, 2);
	export_function(env, exports, "lockFile", lock_file);
	export_function(env, exports, "lockMutex", lock_mutex);
	export_function(env, exports, "checksum", checksum);
	export_function(env, exports, "mapColdTable", map_cold_table);
	return exports;
}
