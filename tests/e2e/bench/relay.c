/* What the machine allows. A bare relay takes fixed-size messages from TCP, syncs them to a file, confirms each
 * with a byte and passes them on, to a client as bare. It has no protocol, checksum, queue or index.
 *
 * relay SIZE WINDOW PRODUCERS SECONDS RATE FILE... prints one run's figures as JSON. A rate of 0 is flat out.
 * Each file has a relay of its own, which passes messages on to the next. */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { RING = 16 << 20, CHUNK = 256 << 10, MAX_PRODUCERS = 64, CONSUMER = MAX_PRODUCERS, BELL, ENDS };

static long size, window, producers, seconds, rate;
/* Each socket has the client's end and the relay's. */
static int client[ENDS], relay[ENDS], file;
static char ring[RING], scratch[CHUNK], sender_of[RING >> 10];
/* Bytes since the start. */
static atomic_long arrived, synced;
static sem_t work;

static long must(long result) {
    if (result < 0) err(1, "a system call has failed");
    return result;
}

static void signal_and_wait(pid_t process, int signal_number) {
    must(kill(process, signal_number));
    must(waitpid(process, NULL, WUNTRACED));
}

static long now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void connect_ends(int number) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    int listener = must(socket(AF_INET, SOCK_STREAM, 0)), on = 1;
    must(bind(listener, (void *)&address, length));
    must(listen(listener, 1));
    must(getsockname(listener, (void *)&address, &length));
    must(connect(client[number] = socket(AF_INET, SOCK_STREAM, 0), (void *)&address, length));
    relay[number] = must(accept(listener, NULL, NULL));
    must(setsockopt(client[number], IPPROTO_TCP, TCP_NODELAY, &on, sizeof on));
    must(setsockopt(relay[number], IPPROTO_TCP, TCP_NODELAY, &on, sizeof on));
}

static int watch(const int *ends) {
    int poller = must(epoll_create1(0));
    for (int end = 0; end < ENDS; end++)
        if (ends[end]) must(epoll_ctl(poller, EPOLL_CTL_ADD, ends[end], &(struct epoll_event){EPOLLIN, {.fd = end}}));
    return poller;
}

/* Where latency counts, waking a thread costs more than reading during a sync gains. */
static int has_writer(void) { return window > 1 && !rate; }

static void write_and_sync(void) {
    while (synced < arrived) {
        long at = synced % RING, bytes = MIN(arrived - synced, RING - at);
        if (pwrite(file, ring + at, bytes, at) != bytes || fdatasync(file)) err(1, "cannot write");
        synced += bytes;
        if (has_writer()) must(eventfd_write(relay[BELL], 1));
    }
}

static void *be_writer(void *unused) {
    while (sem_wait(&work) == 0) write_and_sync();
    return unused;
}

static void take(int producer) {
    long at = arrived % RING, bytes = must(recv(relay[producer], ring + at, MIN(CHUNK, RING - at), 0));
    if (bytes == 0) exit(0);
    if (bytes % size) bytes += must(recv(relay[producer], ring + at + bytes, size - bytes % size, MSG_WAITALL));
    memset(sender_of + at / size, producer, bytes / size);
    arrived += bytes;
    if (has_writer()) sem_post(&work);
}

static void serve(int is_last) {
    long confirmed = 0, passed_on = 0;
    pthread_t writer;
    relay[BELL] = must(eventfd(0, 0));
    must(prctl(PR_SET_PDEATHSIG, SIGKILL));
    must(sem_init(&work, 0, 0));
    if (has_writer()) must(-pthread_create(&writer, NULL, be_writer, NULL));
    struct epoll_event events[ENDS];
    for (int poller = watch(relay);;) {
        for (int count = must(epoll_wait(poller, events, ENDS, -1)); count--;) {
            int end = events[count].data.fd;
            if (end < producers) take(end);
            else must(read(relay[end], scratch, CHUNK));
        }
        if (!has_writer()) write_and_sync();
        long safe = synced, due[MAX_PRODUCERS] = {0};
        for (; confirmed < safe; confirmed += size) due[(int)sender_of[confirmed % RING / size]]++;
        for (int end = 0; end < producers; end++)
            if (due[end]) must(send(relay[end], scratch, due[end], 0));
        /* The client may be busy sending. It answers each read, which is the cue to try again. */
        long at = passed_on % RING, bytes = MIN(safe - passed_on, RING - at);
        if (bytes) bytes = send(relay[CONSUMER], ring + at, bytes, is_last ? MSG_DONTWAIT : 0);
        if (bytes >= 0 || errno != EAGAIN) passed_on += must(bytes);
    }
}

static int ascending(const void *one, const void *other) { return *(const int *)one - *(const int *)other; }

/* Returns how many messages it has sent, once all are confirmed and received. */
static long load(int *latencies_us) {
    long start = now_ns(), sent = 0, confirmed = 0, received_bytes = 0, unconfirmed[MAX_PRODUCERS] = {0};
    long gap_ns = rate ? 1000000000 / rate : 0;
    client[BELL] = must(timerfd_create(CLOCK_MONOTONIC, 0));
    must(timerfd_settime(client[BELL], 0, &(struct itimerspec){{0, gap_ns}, {0, gap_ns}}, NULL));
    struct epoll_event events[ENDS];
    for (int poller = watch(client);;) {
        long elapsed = now_ns() - start, is_over = rate ? sent == rate * seconds : elapsed >= seconds * 1000000000;
        if (is_over && confirmed == sent && received_bytes == sent * size) return sent;
        for (int end = 0; end < producers && !is_over; end++) {
            long count = MIN(window - unconfirmed[end], (RING + received_bytes) / size - sent);
            if (rate) count = MIN(count, MIN(elapsed / gap_ns + 1, rate * seconds) - sent);
            for (long left = count * size; left;) left -= must(send(client[end], ring, MIN(left, CHUNK), 0));
            sent += count, unconfirmed[end] += count;
        }
        for (int count = must(epoll_wait(poller, events, ENDS, -1)); count--;) {
            long end = events[count].data.fd, bytes = must(read(client[end], scratch, CHUNK));
            if (bytes == 0) errx(1, "the relay has hung up");
            if (end < producers) confirmed += bytes, unconfirmed[end] -= bytes;
            if (end != CONSUMER) continue;
            long number = received_bytes / size, arrival = now_ns() - start;
            for (received_bytes += bytes; rate && number < received_bytes / size; number++)
                latencies_us[number] = (arrival - number * gap_ns) / 1000;
            must(send(client[CONSUMER], "", 1, 0));
        }
    }
}

static pid_t start_relay(const char *path, int is_last) {
    /* Overwriting makes the cheapest syncs. */
    file = must(open(path, O_RDWR | O_CREAT | O_TRUNC, 0600));
    for (long at = 0; at < RING;) at += must(write(file, ring + at, MIN(size * window, RING - at)));
    must(fsync(file));
    connect_ends(CONSUMER);
    pid_t process = must(fork());
    if (process == 0) serve(is_last);
    for (int end = 0; end < ENDS; end++)
        if (relay[end]) relay[end] = must(close(relay[end]));
    if (!is_last) relay[0] = client[CONSUMER];
    return process;
}

int main(int count, char **arguments) {
    long *numbers[] = {&size, &window, &producers, &seconds, &rate};
    for (int place = 0; place < 5 && count > 6; place++) *numbers[place] = atol(arguments[place + 1]);
    if (size < 1024 || CHUNK % size || producers > MAX_PRODUCERS) errx(2, "see the top of relay.c for its use");
    for (long at = 0; at < RING;) at += must(getrandom(ring + at, RING - at, 0));
    for (int end = 0; end < producers; end++) connect_ends(end);
    pid_t relays[count];
    for (int place = 6; place < count; place++) relays[place] = start_relay(arguments[place], place == count - 1);

    int *latencies_us = calloc(rate * seconds + 1, sizeof(int));
    long start = now_ns(), sent = load(latencies_us), elapsed = now_ns() - start;
    /* One that still ran would complain when its neighbour goes. */
    for (int place = 6; place < count; place++) signal_and_wait(relays[place], SIGSTOP);
    for (int place = 6; place < count; place++) signal_and_wait(relays[place], SIGKILL);
    struct rusage used;
    must(getrusage(RUSAGE_CHILDREN, &used));
    double cpu_us = (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1e6 + used.ru_utime.tv_usec + used.ru_stime.tv_usec;
    qsort(latencies_us, rate * seconds, sizeof(int), ascending);
    printf("{\"per_second\": %.0f, \"cpu_us\": %.2f, \"p50_us\": %d, \"p99_us\": %d}\n", sent * 1e9 / elapsed,
           cpu_us / sent, latencies_us[rate * seconds / 2], latencies_us[rate * seconds * 99 / 100]);
}
