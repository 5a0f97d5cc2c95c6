from pytorch_wrapper.samplers import (
    OrderedBatchWiseRandomSampler,
    SubsetOrderedBatchWiseRandomSampler,
    SubsetSequentialSampler,
)

texts = [["word"] * (3 + row * 7 % 23) for row in range(100)]
training, held_out = [row for row in range(100) if row % 4], list(range(0, 100, 4))


def length_of(row):
    return len(texts[row])


list(SubsetSequentialSampler(held_out))
list(OrderedBatchWiseRandomSampler(texts, get_order_value_callable=length_of, batch_size=8))
list(SubsetOrderedBatchWiseRandomSampler(training, get_order_value_callable=length_of, batch_size=8))
