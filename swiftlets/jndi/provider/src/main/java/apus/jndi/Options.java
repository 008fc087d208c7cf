package apus.jndi;

import java.util.Arrays;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The options in a Qpid JMS URL, left encoded as they were written. Null stands for none. */
final class Options {
    private Options() {}

    static String of(String url) {
        int mark = url.indexOf('?');
        return mark < 0 ? null : url.substring(mark + 1);
    }

    static String with(String prefix, String options) {
        return join(option -> option.startsWith(prefix), options);
    }

    static String without(String prefix, String options) {
        return join(option -> !option.startsWith(prefix), options);
    }

    /** Adds options to a server, or after the parentheses of a failover list. */
    static String append(String url, String... options) {
        String all = join(option -> true, options);
        return all.isEmpty() ? url : url + (url.lastIndexOf('?') > url.lastIndexOf(')') ? "&" : "?") + all;
    }

    private static String join(Predicate<String> wanted, String... options) {
        return Arrays.stream(options)
                .flatMap(Stream::ofNullable)
                .flatMap(some -> Arrays.stream(some.split("&")))
                .filter(option -> !option.isEmpty() && wanted.test(option))
                .collect(Collectors.joining("&"));
    }
}
