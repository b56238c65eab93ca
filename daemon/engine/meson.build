# Each is a library, and uses only those before it.
subdir('core')
subdir('life')
subdir('store')
subdir('api')
