subdir('fuzz')
subdir('unit')
