import grain

from samplercheck.invariants import subject

NO_THREADS = grain.ReadOptions(num_threads=0, prefetch_buffer_size=0)


# Grain has no set_epoch, and iterating again gives the same order. So these are built for each epoch.
def make_stream(n, batch_size, seed, epoch, shuffle, drop_last, rank, world_size):
    rows = grain.MapDataset.range(n)
    if shuffle:
        rows = rows.shuffle(seed=seed + epoch)
    if drop_last:
        rows = rows[: n - n % world_size]  # or a rank with one more row could take one more step
    return rows[rank::world_size].to_iter_dataset(NO_THREADS).batch(batch_size, drop_remainder=drop_last)


def make_loader(n, batch_size, seed, epoch, shuffle, drop_last, num_workers):
    sampler = grain.samplers.IndexSampler(n, shuffle=shuffle, num_epochs=1, seed=seed + epoch)
    return grain.DataLoader(
        data_source=grain.sources.RangeDataSource(0, n, 1),
        sampler=sampler,
        operations=[grain.transforms.Batch(batch_size, drop_remainder=drop_last)],
        worker_count=num_workers,
        read_options=NO_THREADS,
    )


stream = subject(make_stream)
loader = subject(make_loader)
