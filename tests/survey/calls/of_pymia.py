from pymia.data.backends.pytorch.sample import SubsetSequentialSampler

slices_of_two_subjects = [*range(20, 50), *range(70, 100)]
list(SubsetSequentialSampler(slices_of_two_subjects))
