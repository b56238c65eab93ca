engine_sources = []

subdir('core')
subdir('life')
subdir('store')
subdir('api')
