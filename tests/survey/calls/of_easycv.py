from easycv.datasets.loader.sampler import DistributedMPSampler, DistributedSampler


class Listing(list):
    has_labels = True

    def __init__(self, labels):
        super().__init__(f"{row}.jpg" for row in range(len(labels)))
        self.labels = labels


class Products(list):
    m_per_class = 4

    def __init__(self, source):
        super().__init__(source)
        self.data_source = source


products = Products(Listing([row * row % 19 for row in range(120)]))
options = {"num_replicas": 2, "rank": 0, "shuffle": True, "seed": 1, "replace": False}
list(DistributedMPSampler(products, split_huge_listfile_byrank=False, **options))
list(DistributedSampler(list(range(100)), split_huge_listfile_byrank=False, **options))
