package safeflink;

import org.apache.flink.connector.datagen.source.GeneratorFunction;

/** Makes Flink's rate-limited DataGeneratorSource count 0, 1, 2, ... */
public class Numbers implements GeneratorFunction {
    public Object map(Object index) {
        return index;
    }
}
