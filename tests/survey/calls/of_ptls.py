from ptls.data_load import ZeroDownSampler

list(ZeroDownSampler([int(client % 4 == 1) for client in range(100)]))
