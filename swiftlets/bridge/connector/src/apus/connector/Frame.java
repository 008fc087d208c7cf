package apus.connector;

import java.util.List;

/** A request of the router: its name, and then its fields, which are counted from zero. */
public final class Frame {
    private final List<?> values;

    Frame(List<?> values) {
        this.values = values;
    }

    public String name() {
        return (String) values.get(0);
    }

    public Object field(int index) {
        return values.get(index + 1);
    }

    public long number(int index) {
        return (Long) field(index);
    }

    public String text(int index) {
        return (String) field(index);
    }
}
